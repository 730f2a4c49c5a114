"""The comment that shows what tasksync saw of an issue's work. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from tasksync.text.outgoing import code
from tasksync.text.wording import counted, some


class Facts(NamedTuple):
    commits: Sequence[str] = ()
    uncommitted: int = 0  # files
    pushed: bool = True
    pr: int = 0
    passed: Sequence[str] = ()  # commands, as `outgoing.command_line` shows them
    overridden: Sequence[str] = ()
    before_prose: Sequence[str] = ()  # those of `passed` that did not run on exactly the final tree
    thrown_away: Sequence[str] = ()  # files
    is_empty: bool = False  # the task was seen to change no file


def receipt(heading: str, facts: Facts) -> str:
    """Empty if there is nothing to show."""
    rows = []
    if facts.commits:
        local = "" if facts.pushed else " (not pushed)"
        rows.append(f"Commits: {some([oid[:10] for oid in facts.commits], 10)}{local}")
    if facts.uncommitted:
        local = "" if facts.pushed else ", and not pushed"
        rows.append(
            f"{counted(facts.uncommitted, 'changed file')}: not committed at completion{local}"
        )
    if facts.pr:
        rows.append(f"Pull request: #{facts.pr}")
    if exact := [code(one) for one in facts.passed if one not in facts.before_prose]:
        rows.append(f"Passed on the final tree: {some(exact)}")
    if earlier := [code(one) for one in facts.before_prose]:
        rows.append(f"Passed before a change to prose alone: {some(earlier)}")
    if facts.thrown_away:
        rows.append(f"Thrown away before the rest landed: {some([*map(code, facts.thrown_away)])}")
    if facts.is_empty and rows:
        rows.insert(0, "No change to any file")
    if waits := ", and for ".join(facts.overridden):
        rows.append(f"A hold was overridden with `--force`: it waited for {waits}")
    return "\n".join([heading, "", *(f"- {row}" for row in rows)]) if rows else ""
