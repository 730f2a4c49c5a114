"""`tasksync hook`. It always exits 0, since Claude Code reads some other codes as a veto."""

import gc
import os
import sys

from tasksync import paths, quick_json
from tasksync.events import gate

MAX_INPUT = 32 * 2**20


def run_hook(arguments: list[str]) -> None:
    gc.disable()  # the process is over in moments, and collecting would be a tenth of its time
    try:
        answer_event(sys.stdin.buffer.read(MAX_INPUT + 1), arguments)
    except BaseException as error:  # the last net; `dispatch` has the one that explains
        print(f"tasksync: the event was ignored ({type(error).__name__})", file=sys.stderr)
    finally:
        os._exit(0)  # every file is closed, and tearing the modules down is slow


def answer_event(raw: bytes, arguments: list[str]) -> None:
    if len(raw) > MAX_INPUT:
        _print({"systemMessage": "tasksync: an event over 32 MB was ignored."})
        return
    event = dict(quick_json.loads(raw))
    if isinstance(event.get("cwd"), str):
        event["cwd"] = paths.slashed(event["cwd"])
    if event.get("tool_name") == "PowerShell":
        from tasksync.claude.powershell import as_bash_input

        event["tool_name"], event["tool_input"] = "Bash", as_bash_input(event["tool_input"])
    background = "--async" in arguments
    if gate.is_quiet(event, background):
        return
    from tasksync.events.dispatch import dispatch
    from tasksync.events.event import Event
    from tasksync.system.surroundings import settle_program_search

    settle_program_search()
    via = next((word[6:] for word in arguments if word.startswith("--via=")), "")
    answer = dispatch(Event(event, background, via), raw)
    _print(answer.to_json())
    answer.acknowledge()


def _print(answer: dict[str, object]) -> None:
    if answer:
        import json

        print(json.dumps(answer), flush=True)
