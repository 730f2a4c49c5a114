"""What the other lists of a repository on this machine are doing."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tasksync.github.repo import Repo
from tasksync.lists import claims
from tasksync.lists.model import Entry, Snapshot
from tasksync.lists.state import unshelved_lists
from tasksync.lists.tracked import completions, progress

Journals = Mapping[str, tuple[Entry, ...]]  # by list id


class Peers(NamedTuple):
    completions: Mapping[int, Sequence[Entry]] = {}  # not closed yet
    working: frozenset[int] = frozenset()  # a live list has it in progress
    left: frozenset[int] = frozenset()  # a list set the progress label, and its session is over
    asking: frozenset[int] = frozenset()  # a list has a question that it has yet to post
    died: frozenset[int] = frozenset()  # those of `left` whose session had no orderly end


class Assumed(NamedTuple):
    """What a dry run would have stored for a list by now."""

    snapshot: Snapshot
    claims: Mapping[int, bool]  # whether it would have each one, where that has been decided


def journals(repo: Repo) -> dict[str, tuple[Entry, ...]]:
    found = {state.id: state.journal() for state in unshelved_lists()}
    return {name: one for name, one in found.items() if one and one[-1].repo == repo.key}


def peers_of(
    list_id: str,
    repo: Repo,
    known: Journals,
    labelled: Collection[int],
    assumed: Mapping[str, Assumed],
) -> Peers:
    """Reading every snapshot is slow, so it is done only for `labelled`: whose label is it?"""
    done: dict[int, list[Entry]] = {}
    for name, journal in known.items():
        if name != list_id:
            for number, completion in completions(journal).items():
                done.setdefault(number, []).append(completion)
    working = {number for number, name in _holders(repo, assumed).items() if name != list_id}
    left: dict[int, bool] = {}  # whether its session died
    for state in unshelved_lists() if labelled else ():
        binding = state.binding()
        if state.id == list_id or not binding or binding.repo.key != repo.key:
            continue
        snapshot = assumed[state.id].snapshot if state.id in assumed else state.snapshot()
        records, journal = snapshot.records, known.get(state.id, ())
        for number in set(labelled) & set(records):
            entries = (entry for entry in journal if entry.issue == number)
            if binding.is_over():
                left |= {number: not binding.ended} if records[number].labelled else {}
            elif progress(records[number].status, entries).status == "in_progress":
                working.add(number)
    others = (entry for name, one in known.items() if name != list_id for entry in one)
    asking = frozenset(entry.issue for entry in others if entry.kind in ("asked", "wait"))
    died = frozenset(filter(left.get, left))
    return Peers(done, frozenset(working), frozenset(left), asking, died)


def _holders(repo: Repo, assumed: Mapping[str, Assumed]) -> dict[int, str]:
    holders = {number: claim.list_id for number, claim in claims.live(repo).items()}
    for name, one in assumed.items():
        holders = {n: who for n, who in holders.items() if who != name or one.claims.get(n, True)}
    for name, one in assumed.items():
        holders = {number: name for number, has in one.claims.items() if has} | holders
    return holders
