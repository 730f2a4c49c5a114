"""Which of a checkout's workflows would give a stacked pull request no CI."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from tasksync.git.run_branches import RUN_BRANCH

_A_RUNS_BRANCH = f"{RUN_BRANCH}1-title"
_WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


def skipping_stacks(root: str) -> Iterator[str]:
    """The names of those that start for some pull requests, but not for one on a run's branch."""
    for path in sorted(Path(root, ".github/workflows").glob("*.y*ml")):
        with suppress(OSError, yaml.YAMLError, re.error):  # GitHub does not start a broken one.
            # This loader reads every word as text. The others take `on` for true.
            workflow = yaml.load(path.read_bytes(), yaml.BaseLoader)
            events = workflow.get("on") if isinstance(workflow, dict) else None
            if isinstance(events, dict) and "pull_request" in events:
                filters = (events[name] for name in ("pull_request", "push") if name in events)
                if not any(map(_lets_through, filters)):
                    yield path.name


def _lets_through(filters: object) -> bool:
    if not isinstance(filters, dict):
        return True
    if "branches" in filters:
        return _matches(filters["branches"])
    if "branches-ignore" in filters:
        return not _matches(filters["branches-ignore"])
    return not filters.keys() & {"tags", "tags-ignore"}


def _matches(patterns: object) -> bool:
    """The last pattern that fits decides, and one that begins with `!` decides against."""
    verdict = False
    for pattern in map(str, patterns if isinstance(patterns, list) else [patterns]):
        parts = re.findall(r"\*\*|\[[\w-]+\]|.", pattern.removeprefix("!"))
        regex = (_WILDCARDS.get(x) or (x if len(x) > 1 else re.escape(x)) for x in parts)
        if re.fullmatch("".join(regex), _A_RUNS_BRANCH):
            verdict = not pattern.startswith("!")
    return verdict
