"""Which task list a session reads."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from tasksync import paths
from tasksync.claude import places
from tasksync.claude.process import Process

_RECENT = 300


class Live(NamedTuple):
    id: str
    rule: Literal["named", "team", "session"]


class _Team(NamedTuple):
    name: str
    created: float
    lead_session: str
    lead_pid: int | None  # 2.1.276 does not record it
    lead_folder: str


def live_list(session_id: str, process: Process) -> Live:
    if named := os.environ.get("CLAUDE_CODE_TASK_LIST_ID"):
        return Live(paths.safe_name(named), "named")
    teams = _teams()
    if process.pid and any(team.lead_pid == process.pid for team in teams):
        # The team's own name can be wrong. After /clear, a pointer leads to the first list.
        own = f"session-{paths.safe_name(session_id)[:8]}"
        with suppress(OSError), open(f"{places.store_dir(own)}/.session-list") as file:
            own = paths.safe_name(file.read().strip()) or own
        return Live(own, "team")
    for team in teams:
        if team.lead_pid is None and team.lead_session == session_id:
            return Live(team.name, "team")
    return Live(paths.safe_name(session_id), "session")


def team_of_resumed(
    folder: str, process: Process, is_claimed: Callable[[str, str], bool]
) -> Live | None:
    """On older releases, a resumed process leads a team named after an id that no hook sees."""
    here = os.path.realpath(folder)
    candidates = [
        team
        for team in sorted(_teams(), key=lambda team: team.created)
        if team.lead_pid is None
        and os.path.realpath(team.lead_folder) == here
        and not is_claimed(team.name, team.lead_session)
    ]
    if (began := process.began()) is not None:
        # The start time is known to a hundredth of a second only.
        found = [team for team in candidates if team.created >= began - 0.02][:1]
    else:
        found = [team for team in candidates if team.created >= time.time() - _RECENT][-1:]
    return Live(found[0].name, "team") if found else None


def _teams() -> list[_Team]:
    teams = []
    for name in paths.names_in(places.teams_dir()):
        unusable = (OSError, ValueError, LookupError, TypeError, AttributeError)
        with suppress(*unusable), open(f"{places.teams_dir()}/{name}/config.json", "rb") as file:
            config = json.load(file)
            lead = (config.get("members") or [{}])[0]
            teams.append(
                _Team(
                    paths.safe_name(name),
                    config.get("createdAt", 0) / 1000,
                    str(config.get("leadSessionId")),
                    (config.get("leadProcess") or {}).get("pid"),
                    str(lead.get("cwd", "/")),
                )
            )
    return teams
