"""A ward is the list of an ended session. A live list pushes and tells what it left."""

from collections.abc import Iterable
from contextlib import suppress

from tasksync.errors import UsageError
from tasksync.sync.session.peers import others
from tasksync.sync.session.seat import from_elsewhere
from tasksync.sync.state.ledger import Ledger, every_ledger
from tasksync.sync.state.model import Home

Ward = tuple[Ledger, Home]


def orphans(heir: Ledger, home: Home) -> list[Ward]:
    waiting = (ledger for ledger in every_ledger() if _has_something(ledger))
    found = others(heir.id, home.repo, waiting)
    return [
        (one, its) for one, its in found if its.is_orphan() and its.redirected == home.redirected
    ]


def adopt(heir: Ledger, home: Home) -> list[Ward]:
    wards = up_to_date(orphans(heir, home))
    for ledger, current in wards:
        ledger.bind(current)
    if wards or heir.wards():
        heir.note("wards", [ledger.id for ledger, _ in wards])
    return wards


def adopted(heir: Ledger, home: Home) -> list[Ward]:
    """Those that still need looking after, with their settings as last saved."""
    found = others(heir.id, home.repo, filter(_has_something, heir.wards()))
    return [(ledger, its) for ledger, its in found if its.is_orphan()]


def up_to_date(wards: Iterable[Ward]) -> list[Ward]:
    """A push must go by today's settings. Reading them costs too much to do at every Stop."""
    current = []
    for ledger, home in wards:
        with suppress(UsageError):  # another folder's broken file holds up that list alone
            current.append((ledger, from_elsewhere(home)))
    return current


def _has_something(ledger: Ledger) -> bool:
    return ledger.has("journal") or ledger.has("notices")
