"""From a session to its live list, and to the list that it had before."""

import os
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude import live, places
from tasksync.claude.live import Live
from tasksync.claude.process import Process, current_process


class Session(NamedTuple):
    id: str
    list_id: str
    folder: str
    process: Process = Process()
    rule: str = "session"
    resumed: bool = False
    carry_from: str = ""  # a list whose open tasks have yet to be brought along
    stamp: str = ""  # while this holds, so does `list_id`


def load_session(session_id: str) -> Session | None:
    return files.load(f"{paths.session_dir(session_id)}/session.json", Session)


def find(session_id: str, folder: str, source: str = "") -> Session:
    claude, known = current_process(), load_session(session_id)
    previous = known
    if known is None and source in ("clear", "fork") and claude.pid:
        previous = files.load(_last_of(claude.pid), Session)
        previous = previous if previous and previous.process == claude else None
    same_process = previous is not None and claude in (previous.process, Process())
    # From a shell outside Claude Code there is no process to judge by, so trust the record.
    blind = not claude.pid and not os.environ.get("CLAUDE_CODE_TASK_LIST_ID")
    if known and blind and not source:
        return known._replace(stamp=places.attachment_stamp())

    found = live.live_list(session_id, claude)
    resumed = source in ("resume", "attach") or bool(known and known.resumed)
    if found.rule == "session" and previous and previous.rule == "team" and same_process:
        found = Live(previous.list_id, "team")  # a team is remembered; the fallback never is
    elif found.rule == "session" and resumed:
        found = live.team_of_resumed(folder, claude, _is_claimed) or found
    folder = previous.folder if previous and os.path.isdir(previous.folder) else folder
    carry_from = previous.carry_from if previous else ""
    if previous and previous.list_id != found.id and previous.rule != "named":  # that one is shared
        carry_from = carry_from or previous.list_id
    stamp = places.attachment_stamp()
    return Session(session_id, found.id, folder, claude, found.rule, resumed, carry_from, stamp)


def save_session(session: Session) -> None:
    files.save(f"{paths.session_dir(session.id)}/session.json", session)
    if session.process.pid:
        files.save(_last_of(session.process.pid), session)
    if session.rule == "team":
        files.save(f"{paths.state_dir()}/teams/{session.list_id}.json", session.id)


def _last_of(pid: int) -> str:
    return f"{paths.state_dir()}/processes/{pid}.json"


def _is_claimed(team: str, lead_session: str) -> bool:
    claimed = os.path.exists(f"{paths.state_dir()}/teams/{team}.json")
    return claimed or load_session(lead_session) is not None
