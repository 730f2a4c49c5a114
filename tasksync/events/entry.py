"""`tasksync hook`. It always exits 0, since Claude Code reads some other codes as a veto."""

import gc
import json
import os
import sys

from tasksync.events import gate

MAX_INPUT = 32 * 2**20


def run_hook(arguments: list[str]) -> None:
    gc.disable()  # the process is over in moments, and collecting would be a tenth of its time
    try:
        if answer := _answer(arguments):
            print(json.dumps(answer), flush=True)
    except BaseException as error:  # the last net; `dispatch` has the one that explains
        print(f"tasksync: the event was ignored ({type(error).__name__})", file=sys.stderr)
    finally:
        os._exit(0)  # every file is closed, and tearing the modules down is slow


def _answer(arguments: list[str]) -> dict[str, object] | None:
    raw = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(raw) > MAX_INPUT:
        return {"systemMessage": "tasksync: an event over 32 MB was ignored. Nothing is lost."}
    event = json.loads(raw.decode("utf-8-sig", "replace"))
    background = "--async" in arguments
    if gate.is_quiet(event, background):
        return None
    from tasksync.events.dispatch import dispatch

    via = next((word[6:] for word in arguments if word.startswith("--via=")), "")
    return dispatch(event, raw, background, via)
