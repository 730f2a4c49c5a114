"""Answer "nothing to do" from what the last run left, without importing anything that costs.

Every hook passes through here, so this reads plain JSON and stats a few files. When in doubt it
says no, and the handler behind it decides properly.
"""

import json
import os
import time

from tasksync import paths
from tasksync.claude import places

TYPE_CHECKING = False  # importing `typing` would cost a third of a start
if TYPE_CHECKING:
    from typing import Any


def is_quiet(event: "dict[str, Any]", background: bool) -> bool:
    try:
        return _is_quiet(event, background)
    except (OSError, LookupError, TypeError, AttributeError):
        return False


def _is_quiet(event: "dict[str, Any]", background: bool) -> bool:
    name = event["hook_event_name"]
    session = _peek(f"{paths.session_dir(event['session_id'])}/session.json")
    state = paths.list_dir(session["list_id"]) if session else ""
    home = state and _peek(f"{state}/home.json")
    folder = (home or session or {}).get("folder") or places.start_folder(event.get("cwd", ""))
    place = _peek(paths.place_file(folder))
    if not paths.is_current(folder, place["folder"], place["environment"], place["stamps"]):
        return False
    if place["error"] or (place["settings"]["discipline"] != "off" and not background):
        return False
    if not (source := home or place)["repo"]:
        return True

    settings = source["settings"]
    names = (source["repo"]["host"], source["repo"]["name"])
    cache = paths.cache_dir(*names, settings["label"], settings["progress_label"])
    status = _peek(f"{cache}/status.json") or {"opted_in": None, "checked_at": 0}
    refresh = background and name == "UserPromptSubmit"
    if refresh and not 0 <= time.time() - status["checked_at"] < place["settings"]["ttl"]:
        return False
    if not home and status["opted_in"] is False:
        return True
    if (
        name == "SessionStart"
        or session["carry_from"]
        or session["stamp"] != places.attachment_stamp()
    ):
        return False
    if refresh:
        return not status["opted_in"] or bool(_peek(f"{state}/applied.json") == status["revision"])
    if not home:  # no look has succeeded, or the state was lost under a list that has tasks
        return not paths.names_in(places.store_dir(session["list_id"]))
    return _has_no_work(event, background, state, session["list_id"])


def _has_no_work(event: "dict[str, Any]", background: bool, state: str, list_id: str) -> bool:
    name, tool = event["hook_event_name"], event.get("tool_name")
    if name == "UserPromptSubmit":
        return _are_empty(state, "whispers", "notices")
    if name == "Stop":
        return (
            _are_empty(state, "journal", "notices")
            and not _peek(f"{state}/wards.json")
            and _peek(f"{state}/settled.json") == places.store_stamp(list_id)
        )
    if name == "PostToolUse" and tool == "TaskUpdate":
        return background and event["tool_input"].get("status") in (None, "completed")
    if name == "PostToolUse" and tool == "Bash":
        return "gh " not in event["tool_input"]["command"]
    return name not in ("TaskCreated", "SessionEnd")


def _are_empty(state: str, *boxes: str) -> bool:
    return not any(paths.names_in(f"{state}/{box}") for box in boxes)


def _peek(path: str) -> "Any":
    if not os.path.exists(path):
        return None
    with open(path, "rb") as file:
        try:
            return json.load(file)
        except ValueError:
            return None
