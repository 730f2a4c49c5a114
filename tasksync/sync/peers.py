"""What the other lists of a repository mean for this one."""

from collections.abc import Iterable, Mapping

from tasksync.github.model import Backlog, Repo
from tasksync.sync.ledger import Ledger, every_ledger
from tasksync.sync.seat import from_elsewhere
from tasksync.sync.situation import Peers
from tasksync.sync.state import Entry, Home
from tasksync.sync.ties import completions

Journals = Mapping[str, tuple[Entry, ...]]


def journals(repo: Repo) -> dict[str, tuple[Entry, ...]]:
    found = {ledger.id: ledger.journal() for ledger in every_ledger()}
    return {name: journal for name, journal in found.items() if journal[:1] and _of(repo, journal)}


def _of(repo: Repo, journal: Iterable[Entry]) -> bool:
    return all(entry.repo == repo.key for entry in journal)


def peers_of(list_id: str, repo: Repo, backlog: Backlog, known: Journals) -> Peers:
    done: dict[int, Entry] = {}
    for name, journal in known.items():
        if name != list_id:
            done |= completions(journal)
    starting = {e.issue for e in known.get(list_id, ()) if e.kind in ("started", "label")}
    contested = {n for n in starting if n in backlog.issues and backlog.issues[n].in_progress}
    working: set[int] = set()
    left: set[int] = set()
    for ledger, home in _others(list_id, repo) if contested else ():
        records = ledger.snapshot().records
        theirs = {number for number in contested if number in records and records[number].labelled}
        (left if home.is_over() else working).update(theirs)
    return Peers(done, frozenset(working), frozenset(left))


def adopt(heir: Ledger, home: Home) -> list[tuple[Ledger, Home]]:
    """Take on the lists that have something left to push or to tell, and no session to do it."""
    wards = orphans(heir.id, home)
    for ledger, current in wards:
        ledger.bind(current)
    if wards or heir.wards():
        heir.note("wards", [ledger.id for ledger, _ in wards])
    return wards


def orphans(list_id: str, home: Home) -> list[tuple[Ledger, Home]]:
    waiting = (
        ledger for ledger in every_ledger() if ledger.has("journal") or ledger.has("notices")
    )
    return [
        (ledger, from_elsewhere(theirs))
        for ledger, theirs in _others(list_id, home.repo, waiting)
        if theirs.is_orphan() and theirs.redirected == home.redirected
    ]


def _others(
    list_id: str, repo: Repo, among: Iterable[Ledger] | None = None
) -> list[tuple[Ledger, Home]]:
    homes = ((ledger, ledger.home()) for ledger in among or every_ledger() if ledger.id != list_id)
    return [(ledger, home) for ledger, home in homes if home and home.repo.key == repo.key]
