"""What the work window would have done in a session that ran without it."""

from collections import Counter

from tasksync.claude.transcript import Call, Cursor, Reader, Result
from tasksync.discipline.effects import effects, is_only_recovery, is_work
from tasksync.discipline.guards.work_window import Window
from tasksync.discipline.scope import Scope
from tasksync.settings import Guards


def rehearse(transcript: str, guards: Guards) -> Counter[str]:
    counts: Counter[str] = Counter()
    calls: dict[str, Call] = {}
    window, root = Window(), ""
    for happening in Reader(transcript, Cursor()).happenings():
        counts.update(row=1)
        if isinstance(happening, Call) and happening.name == "Bash":
            calls[happening.id] = happening
        if not isinstance(happening, Result) or not (call := calls.pop(happening.id, None)):
            continue
        root = root or call.cwd or "."
        found = effects(str(call.input.get("command", "")), call.cwd, Scope(root))
        work, ran = is_work(found), not happening.failed
        counts.update(call=ran, work=ran and work)
        window = window.at(call.at, guards)
        if work and window.is_full(guards) and not is_only_recovery(found):
            counts.update(refusal=1, refused_call=ran)
        elif work and ran:
            window, nudge = window.entered(call.at, guards)
            counts.update(nudge=nudge)
    return counts
