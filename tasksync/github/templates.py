"""The labels that a checkout's issue templates apply."""

import re
from pathlib import Path

import yaml

from tasksync import safe_files

# Labels stand near the top of a template, so the start of a large one is enough.
_MAX_BYTES_EACH = 100_000
_MAX_BYTES_IN_ALL = 1_000_000


def template_labels(root: str) -> dict[str, list[str]]:
    folders = (one for one in Path(root).glob(".github/*") if one.name.upper() == "ISSUE_TEMPLATE")
    found = sorted(path for folder in folders for path in folder.glob("*"))
    templates = [path for path in found if path.suffix.lower() in (".md", ".yml", ".yaml")]
    limit = min(_MAX_BYTES_EACH, _MAX_BYTES_IN_ALL // max(len(templates), 1))
    return {path.relative_to(root).as_posix(): _labels(path, limit) for path in templates}


def _labels(path: Path, limit: int) -> list[str]:
    try:
        start = safe_files.read_start(str(path), limit)
    except OSError:
        return []
    rows = start.splitlines()[: -1 if len(start) == limit else None]  # without a row cut in two
    source = b"\n".join([*rows, b""]).decode("utf-8-sig", errors="replace")
    if path.suffix.lower() == ".md":
        front = re.match(r"(?s)\s*---[ \t]*\n(.*?)\n---", source)
        source = front[1] if front else ""
    try:
        header = next(yaml.load_all(source, yaml.BaseLoader), None)  # builds only strings
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return []  # GitHub does not offer a template that it cannot parse
    labels = header.get("labels", []) if isinstance(header, dict) else []
    names = labels.split(",") if isinstance(labels, str) else labels
    # Repeats go first: with aliases, a small file can repeat a long text many times.
    return [name.strip() for name in dict.fromkeys(n for n in names if isinstance(n, str))]
