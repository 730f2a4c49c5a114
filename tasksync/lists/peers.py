"""What the other lists of a repository on this machine are doing."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tasksync.github.model import Repo
from tasksync.lists import claims
from tasksync.lists.model import Entry
from tasksync.lists.state import every_list
from tasksync.lists.tracked import completions, progress

Journals = Mapping[str, tuple[Entry, ...]]  # by list id


class Peers(NamedTuple):
    completions: Mapping[int, Sequence[Entry]] = {}  # not closed yet
    working: frozenset[int] = frozenset()  # a live list has it in progress
    left: frozenset[int] = frozenset()  # a list set the progress label, and its session is over
    asking: frozenset[int] = frozenset()  # a list has a question that it has yet to post
    died: frozenset[int] = frozenset()  # those of `left` whose session had no orderly end


def journals(repo: Repo) -> dict[str, tuple[Entry, ...]]:
    found = {state.id: state.journal() for state in every_list()}
    return {name: one for name, one in found.items() if one and one[-1].repo == repo.key}


def peers_of(list_id: str, repo: Repo, known: Journals, labelled: Collection[int]) -> Peers:
    """Reading every snapshot is slow, so it is done only for `labelled`: whose label is it?"""
    done: dict[int, list[Entry]] = {}
    for name, journal in known.items():
        if name != list_id:
            for number, completion in completions(journal).items():
                done.setdefault(number, []).append(completion)
    working = {number for number, claim in claims.live(repo).items() if claim.list_id != list_id}
    left: dict[int, bool] = {}  # whether its session died
    for state in every_list() if labelled else ():
        binding = state.binding()
        if state.id == list_id or not binding or binding.repo.key != repo.key:
            continue
        records, journal = state.snapshot().records, known.get(state.id, ())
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
