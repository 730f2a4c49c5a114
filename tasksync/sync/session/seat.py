"""Where a hook or a command stands: which list, which repository, which settings."""

import os
from contextlib import suppress
from typing import NamedTuple

from tasksync.claude.store import has_store
from tasksync.errors import Busy, UsageError
from tasksync.sync.session import attach
from tasksync.sync.session.attach import Session
from tasksync.sync.session.place import Place
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Home


class Seat(NamedTuple):
    ledger: Ledger
    place: Place
    home: Home | None  # None where there is no repository


def follow(session_id: str, folder: str, source: str, patience: float) -> tuple[Session, int]:
    """Find the session's list and remember it. Also returns how many tasks were carried there."""
    session, carried = attach.find(session_id, folder, source), 0
    if session != attach.load_session(session_id):
        attach.save_session(session)
    if session.carry_from:
        from tasksync.sync.session.carry import carry

        with suppress(Busy):  # it stays in the session's record, and the next hook tries again
            carried = carry(session, patience)
            attach.save_session(session := session._replace(carry_from=""))
    return session, carried


def folder_of(ledger: Ledger, fallback: str) -> str:
    """Where a list's settings are read: where it began, whatever `cd` has done since."""
    bound = ledger.home()
    return bound.folder if bound and os.path.isdir(bound.folder) else fallback


def seat_at(ledger: Ledger, place: Place, session: Session | None, label: str = "") -> Seat:
    """The list with today's settings and session."""
    home = ledger.home()
    if home is None and place.repo:
        from tasksync.github.hosts import is_redirected

        home = Home(place.repo, place.folder, redirected=is_redirected(place.repo.host))
    if home is None:
        return Seat(ledger, place, None)
    if session and session.process.pid not in (0, home.process.pid):
        home = home._replace(process=session.process, ended=False)
    if session and (session.process.pid or not ledger.is_bound()):
        home = home._replace(team=session.rule == "team", storeless=not has_store())
    return Seat(ledger, place, home if place.error else _with_settings(home, place, label))


def _with_settings(home: Home, place: Place, label: str) -> Home:
    variables = {k: v for k, v in place.environment.items() if k.startswith("TASKSYNC_") and v}
    # A label that was named by flag or variable stays with the list. Under another one, its
    # issues would all seem to have lost the label.
    label = label or variables.get("TASKSYNC_LABEL") or home.variables.get("TASKSYNC_LABEL", "")
    if label:
        variables["TASKSYNC_LABEL"] = label
    settings = place.settings._replace(label=label.strip() or place.settings.label)
    return home._replace(
        folder=place.folder, root=place.root, settings=settings, variables=variables
    )


def required_home(seat: Seat) -> Home:
    place = seat.place.checked()
    if seat.home is None:
        raise UsageError(place.how)
    return seat.home


def from_elsewhere(home: Home) -> Home:
    """The home of another session's list: today's files, under the variables that it ran with."""
    if not os.path.isdir(home.root or home.folder):
        return home
    from tasksync import config

    naming = ("TASKSYNC_LABEL", "TASKSYNC_PROGRESS_LABEL", "TASKSYNC_REPO")
    ours = {name: value for name, value in config.environment().items() if name not in naming}
    loaded = config.load(home.root or home.folder, {**home.variables, **ours})
    return home._replace(settings=loaded.settings)
