"""What a clone gets from the user's checkout although git does not track it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from tasksync import safe_files
from tasksync.git.command import Git
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import incoming

# A worktree would share these with the user's checkout.
_SETTINGS = (".claude/settings.local.json", "CLAUDE.local.md")
_SKILLS = (".claude/skills", ".claude/agents", ".claude/commands", ".claude/rules")
_MOST_SKILLS = 100


def copy(place: Workplace, clone: str, also: Iterable[str]) -> tuple[str, ...]:
    """Copy the user's own skills and settings, and what is untracked within `also`.

    A link is copied as what it leads to, because that is not there beside the clone.
    """
    root = os.path.realpath(place.root)
    own = _SKILLS + (() if place.settings.run.sandbox else _SETTINGS)
    if os.path.islink(f"{root}/.claude") and not os.path.lexists(f"{clone}/.claude"):
        own = (".claude",)
    elif not safe_files.link_out_of(root, f"{root}/.claude"):
        real = os.path.relpath(os.path.realpath(f"{root}/.claude"), root)
        own = tuple(name.replace(".claude", real) for name in own)
    listed = Git(root, seconds=600).fields("ls-files", "-z", "--others", "--", *own)
    skills = [name for name in listed if not name.endswith("/")]
    names = {*also, *(found for name in skills for found in _behind(root, name))}
    copied = []
    for name in sorted(names):
        source, target = f"{root}/{name}", f"{clone}/{name}"
        if not (os.path.lexists(target) or safe_files.link_out_of(clone, target)):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=os.path.isfile(source))
            copied.append(name)
    return tuple(copied)


def _behind(root: str, name: str) -> Iterator[str]:
    """The files that a link to a folder of skills stands for."""
    if name == ".claude":
        yield from (found for folder in _SKILLS for found in _behind(root, folder))
    elif os.path.isfile(f"{root}/{name}"):
        yield name
    for folder, _, files in os.walk(f"{root}/{name}") if name != ".claude" else ():
        yield from (os.path.relpath(f"{folder}/{file}", root) for file in files)


def skills_in(clone: str) -> list[str]:
    """A line for each skill that a model may use: its path, and what it is for."""
    rows = []
    for file in sorted(Path(clone).glob(".claude/skills/*/SKILL.md"))[:_MOST_SKILLS]:
        if safe_files.link_out_of(clone, str(file)) or not file.is_file():
            continue
        about = _front_matter(safe_files.read_start(str(file), 2**14))
        if not about.get("disable-model-invocation"):
            row = f"{file.relative_to(clone)}: {about.get('description', file.parent.name)}"
            rows.append(f"- {incoming.line(row, 400)}")
    return rows


def _front_matter(content: bytes) -> dict[str, object]:
    found = re.match(r"---\s*\n(.*?)\n---", content.decode("utf-8-sig", "replace"), re.DOTALL)
    try:
        fields = yaml.safe_load(found[1]) if found else None
    except yaml.YAMLError:
        return {}
    return fields if isinstance(fields, dict) else {}
