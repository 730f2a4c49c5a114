"""Reply "nothing to do" from what the last run left, without importing anything that costs.

Every hook passes through here, so this reads plain JSON and stats a few files. When in doubt it
says no, and the handler behind it decides properly.
"""

import os
import time

from tasksync import paths, quick_json
from tasksync.claude import places

TYPE_CHECKING = False  # importing `typing` would cost a third of a start
if TYPE_CHECKING:
    from typing import Any

_WHILE_WAITING = 15  # seconds


def is_quiet(event: "dict[str, Any]", background: bool) -> bool:
    try:
        return _is_quiet(event, background)
    except (OSError, LookupError, TypeError, AttributeError):
        return False


def _is_quiet(event: "dict[str, Any]", background: bool) -> bool:
    name = event["hook_event_name"]
    session = _peek(f"{paths.session_dir(event['session_id'])}/session.json")
    state = paths.list_dir(session["list_id"]) if session else ""
    binding = state and _peek(f"{state}/home.json")
    folder = (binding or session or {}).get("folder") or places.start_folder(event.get("cwd", ""))
    project = _peek(paths.project_file(folder))
    if not paths.is_current(folder, project["folder"], project["environment"], project["stamps"]):
        return False
    if project["error"] or (project["settings"]["discipline"] != "off" and not background):
        return False
    if not (source := binding or project)["repo"]:
        return True

    settings = source["settings"]
    names = (source["repo"]["host"], source["repo"]["name"])
    labels = (settings["label"], settings["progress_label"])
    cache = paths.cache_dir(*names, *labels, settings.get("trusted_bots", ()))
    status = _peek(f"{cache}/status.json") or {"opted_in": None, "checked_at": 0}
    refresh = background and name == "UserPromptSubmit"
    if refresh and not 0 <= time.time() - status["checked_at"] < project["settings"]["ttl"]:
        return False
    if not binding and status["opted_in"] is False:
        return True
    if (
        name == "SessionStart"
        or session["carry_from"]
        or session["stamp"] != places.attachment_stamp()
    ):
        return False
    if refresh:
        if awaits_a_person(state, max(status["checked_at"], status.get("listed_at", 0))):
            return False
        applied = _peek(f"{state}/applied.json")
        return not status["opted_in"] or applied == paths.shared_stamp(*names, status["revision"])
    if not binding:  # no look has succeeded, or the state was lost under a list that has tasks
        return not paths.names_in(places.store_dir(session["list_id"]))
    return _has_no_work(event, background, state, session["list_id"])


def awaits_a_person(state: str, looked_at: float) -> bool:
    """Whether the list waits for an answer or a review, and should look again before `ttl`."""
    if 0 <= time.time() - looked_at < _WHILE_WAITING:
        return False
    try:
        return any(map(_is_waiting, _peek(f"{state}/snapshot.json")["records"].values()))
    except (OSError, LookupError, TypeError, AttributeError):
        return False  # the snapshot is missing or damaged, and the next sync writes it anew


def _is_waiting(record: "dict[str, Any]") -> bool:
    in_review = record["pr"] and record["status"] == "completed"
    return bool(record["open"] and (in_review or record["not_free"] == "waiting"))


def _has_no_work(event: "dict[str, Any]", background: bool, state: str, list_id: str) -> bool:
    name, tool = event["hook_event_name"], event.get("tool_name")
    if name == "UserPromptSubmit":
        return _are_empty(state, "whispers", "notices")
    if name == "Stop":
        return (
            _are_empty(state, "journal", "notices")
            and not _peek(f"{state}/wards.json")
            and places.is_settled(list_id, _peek(f"{state}/settled.json"))
        )
    if name == "PreToolUse" and tool == "TaskUpdate":
        return bool(event["tool_input"].get("status") != "in_progress")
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
            return quick_json.loads(file.read())
        except ValueError:
            return None
