"""From a command's options to the list that it works on."""

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from tasksync import config, files, paths
from tasksync.cli.options import Where
from tasksync.errors import UsageError
from tasksync.sync.job import Job, Mode
from tasksync.sync.planner.situation import Intent
from tasksync.sync.session import attach, place, seat
from tasksync.sync.state.ledger import NO_LIST, Ledger
from tasksync.sync.state.model import Home
from tasksync.text.incoming import quoted

if TYPE_CHECKING:
    from tasksync.sync.engine import Outcome


class Context(NamedTuple):
    ledger: Ledger
    home: Home
    carried: int = 0

    def reconcile(self, intent: Intent, mode: Mode) -> "Outcome":
        from tasksync.sync import engine  # half a second, which `done` and `--help` can do without

        return engine.run_one(Job(self.ledger, self.home, intent), mode)

    def issue_number(self, typed: str) -> int:
        short = re.fullmatch(r"(?i)(?:#|gh[-#])?([1-9][0-9]{0,8})", typed.strip())
        url = re.fullmatch(r"(?i)https?://(.+)/issues/([1-9][0-9]{0,8})(?:[/?#].*)?", typed.strip())
        if url and url[1].lower().removeprefix("www.") != self.home.repo.key:
            raise UsageError(f"{quoted(typed, 200)} is not an issue of {self.home.repo.name}.")
        if found := short or url:
            return int(found.groups()[-1])
        raise UsageError(f"{quoted(typed)} is not an issue. Type 12, '#12', gh-12 or its URL.")


def session_id(where: Where) -> str:
    return where.session or os.environ.get("CLAUDE_CODE_SESSION_ID", "")


def find_seat(where: Where, *, writes: bool, source: str = "") -> tuple[seat.Seat, int]:
    """Also returns how many tasks were carried. Unless `writes`, nothing is saved."""
    files.check_format()
    session, carried, folder = None, 0, os.getcwd()
    if where.list_id or not session_id(where):
        named = where.list_id or os.environ.get("CLAUDE_CODE_TASK_LIST_ID", "")
        ledger = Ledger(paths.safe_name(named) or NO_LIST)
    elif os.environ.get("CLAUDE_CODE_SESSION_ID", "") not in ("", session_id(where)):
        # One session asks about another, so this process and its team say nothing of that list.
        other = attach.load_session(where.session)
        ledger = Ledger(other.list_id if other else paths.safe_name(where.session))
    else:
        if writes:
            session, carried = seat.follow(session_id(where), folder, source, patience=30)
        else:
            session = attach.find(session_id(where), folder)
        ledger, folder = Ledger(session.list_id), session.folder
    if writes and ledger.id == NO_LIST:
        raise UsageError(
            "There is no task list to work on. Run this inside Claude Code, or name one with "
            "--session ID or --list ID. `tasksync sync --all` takes every list."
        )
    bound = ledger.home()
    here = place.work_out(seat.folder_of(ledger, folder) if bound else os.getcwd(), where.repo)
    if where.repo and bound and here.repo and here.repo.key != bound.repo.key:
        if writes or where.list_id or where.session:
            raise UsageError(
                f"This list mirrors {bound.repo.name}. Use another for {here.repo.name}."
            )
        ledger, session = Ledger(NO_LIST), None
    if writes and bound and where.label.lower() not in ("", bound.settings.label.lower()):
        raise UsageError(
            f"This list mirrors the label {quoted(bound.settings.label)}. Use another list."
        )
    if writes and not where.repo:
        place.remember(here)
    return seat.seat_at(ledger, here, session, where.label), carried


def locate(where: Where, *, writes: bool, source: str = "") -> Context:
    taken, carried = find_seat(where, writes=writes, source=source)
    home = seat.required_home(taken)
    config.check_labels(home.settings)
    if writes and taken.ledger.is_bound():
        taken.ledger.touch()  # a command's flags and variables last one run; only hooks save theirs
    return Context(taken.ledger, home, carried)


def repository(where: Where) -> Home:
    """For commands that are about the repository here, whatever list is live."""
    files.check_format()
    taken = seat.seat_at(
        Ledger(NO_LIST), place.work_out(os.getcwd(), where.repo), None, where.label
    )
    home = seat.required_home(taken)
    config.check_labels(home.settings)
    return home
