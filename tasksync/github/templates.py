"""The labels that a checkout's issue templates apply."""

import re
from pathlib import Path

import yaml


def template_labels(root: str) -> dict[str, list[str]]:
    found = sorted(Path(root).glob(".github/*/*"))
    templates = [path for path in found if path.parent.name.upper() == "ISSUE_TEMPLATE"]
    usable = [p for p in templates if p.suffix.lower() in (".md", ".yml", ".yaml") and p.is_file()]
    return {path.relative_to(root).as_posix(): _labels(path) for path in usable}


def _labels(path: Path) -> list[str]:
    source = path.read_text(encoding="utf-8-sig", errors="replace")
    if path.suffix.lower() == ".md":
        front = re.match(r"(?s)\s*---[ \t]*\n(.*?)\n---", source)
        source = front[1] if front else ""
    try:
        header = next(yaml.load_all(source, yaml.BaseLoader), None)  # builds only strings
    except (yaml.YAMLError, RecursionError):
        return []  # GitHub does not offer a template that it cannot parse
    labels = header.get("labels", []) if isinstance(header, dict) else []
    names = labels.split(",") if isinstance(labels, str) else labels
    return [name.strip() for name in names if isinstance(name, str)]
