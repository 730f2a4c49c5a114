"""See that `evidence` has not gone quiet: `python -m bench.spoiling FOLDER`.

Each transcript is cut after the last turn that edited code, ran a check after its last edit,
completed a task and came to a Stop. Its checks are spoiled in three ways, and it is replayed.
"""

import json
import os
import re
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bench.replay import Session, play, rows_of
from tasksync.claude.transcript import Call, Prompt, Result, Said, parse
from tasksync.git.model import is_prose
from tasksync.guards.effects import checks_in
from tasksync.guards.replay import TOOLS, Tasks, replay
from tasksync.guards.scope import Scope
from tasksync.guards.summary import EDITS, is_machine_prompt

_SAYS = r"no check has passed|no passing check"


class Turn(NamedTuple):
    end: int  # the number of the line after it
    checks: tuple[int, ...]  # the lines with the results of the checks since its last edit


def last_checked_turn(lines: list[str]) -> Turn | None:
    calls: dict[str, Call] = {}
    tasks: Tasks = {}
    checks: list[int] = []
    found, has_edited, has_completed = None, False, False
    happenings = [(at, one) for at, line in enumerate(lines) for one in parse(line.encode())]
    for (_, previous), (at, one) in pairwise([*happenings, (len(lines), Prompt(0, ""))]):
        if isinstance(one, Call):
            calls[one.id] = one
        elif isinstance(one, Prompt) and not is_machine_prompt(one.text):
            if has_completed and checks and isinstance(previous, Said):
                found = Turn(at, tuple(checks))
            checks, has_edited, has_completed = [], False, False
        elif isinstance(one, Result) and (call := calls.get(one.id)):
            if call.name == "Bash" and checks_in(call.input.get("command", ""), "/p", Scope("/p")):
                checks.append(at)
            elif call.name in EDITS and not (
                one.failed or is_prose(call.input.get("file_path", ""))
            ):
                checks, has_edited, has_completed = [], True, False
            elif call.name in TOOLS and not one.failed:
                before, tasks = _done(tasks), replay(tasks, call, one)
                has_completed |= has_edited and bool(_done(tasks) - before)
    return found


def _done(tasks: Tasks) -> set[str]:
    return {id for id, task in tasks.items() if task.status == "completed"}


def with_error(line: str, error: str) -> str:
    """The row of a result, as if the call had ended so. A refused call never ran."""
    row = json.loads(line)
    for block in row["message"]["content"]:
        block |= {"is_error": True, "content": error}
    return json.dumps(row | {"toolUseResult": error})


def spoiled(lines: list[str], turn: Turn) -> dict[str, list[str]]:
    # A pipe hides the exit code, so the failure also shows as a task runner would print it.
    ways = {
        "The last check fails": {turn.checks[-1]: "Exit code 1\nmake: *** Error 1"},
        "The last check is removed": {turn.checks[-1]: "Refused"},
        "Every check since the last edit is removed": dict.fromkeys(turn.checks, "Refused"),
    }
    return {
        way: [
            with_error(line, errors[at]) if at in errors else line
            for at, line in enumerate(lines[: turn.end])
        ]
        for way, errors in ways.items()
    }


def main(folder: Path, kind: type[Session] = Session) -> None:
    counts: dict[str, Counter[str]] = {}
    for path in sorted(folder.rglob("*.jsonl")):
        lines = [json.dumps(row) for row in rows_of(path.read_text(errors="replace").split("\n"))]
        for way, changed in (
            spoiled(lines, turn).items() if (turn := last_checked_turn(lines)) else ()
        ):
            remarks = play(changed, kind)
            said = {one.kind for one in remarks if one.is_last and re.search(_SAYS, one.message)}
            counts.setdefault(way, Counter()).update([min(said, default="silent")])
    for way, count in counts.items():
        print(f"{way}: {count['block']} blocked, {count['notice']} told, {count['silent']} silent")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.path.isdir(sys.argv[1]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
