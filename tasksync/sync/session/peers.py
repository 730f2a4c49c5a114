"""What the other lists of a repository mean for this one."""

from collections.abc import Iterable, Mapping

from tasksync.github.model import Backlog, Repo
from tasksync.sync.planner.situation import Peers
from tasksync.sync.planner.ties import completions
from tasksync.sync.state.ledger import Ledger, every_ledger
from tasksync.sync.state.model import Entry, Home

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
    starting = {
        e.issue for e in known.get(list_id, ()) if e.kind in ("started", "label", "released")
    }
    contested = {n for n in starting if n in backlog.issues and backlog.issues[n].in_progress}
    working: set[int] = set()
    left: set[int] = set()
    for ledger, home in others(list_id, repo, every_ledger()) if contested else ():
        records = ledger.snapshot().records
        theirs = {number for number in contested if number in records and records[number].labelled}
        (left if home.is_over() else working).update(theirs)
    return Peers(done, frozenset(working), frozenset(left))


def others(list_id: str, repo: Repo, among: Iterable[Ledger]) -> list[tuple[Ledger, Home]]:
    homes = ((ledger, ledger.home()) for ledger in among if ledger.id != list_id)
    return [(ledger, home) for ledger, home in homes if home and home.repo.key == repo.key]
