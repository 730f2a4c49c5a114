from collections import Counter

import pytest

from tests.mutants import MUTANTS
from tests.support.machine.run import play

RARE_STORIES = [162, 209, 212, 457, 816, 885, 1155, 1846, 1900, 1993, 2829]
SEEDS = [*range(20), *RARE_STORIES]
# About half of what these seeds reach. Below that, the machine has gone quiet.
AT_LEAST = Counter(
    {
        "steps": 1100,
        "closes": 70,
        "reopenings": 60,
        "holds": 24,
        "holds for a keyword": 4,
        "holds for a sub-issue": 3,
        "holds on failing work": 2,
        "holds on unlanded work": 2,
        "holds overridden": 1,
        "closes as duplicate": 2,
        "closes as not_planned": 2,
        "notes with a close": 8,
        "receipts": 12,
        "questions": 9,
        "answers": 2,
        "waiting labels": 7,
        "waiting labels taken off": 4,
        "waiting labels set again": 1,
        "reworks": 4,
        "issues taken": 8,
        "published edges": 2,
        "lost replies": 12,
        "kills": 12,
        "labels": 20,
        "labels kept": 6,
        "comments": 50,
        "completions given up": 10,
        "publications": 4,
        "overlaps": 30,
        "overlapped writes": 10,
        "starts allowed": 12,
        "starts denied": 10,
        "epics on hold": 2,
        "reworks kept": 2,
        "waits ended": 12,
        "closes after a merge": 1,
    }
)


def test_the_promises_hold_through_random_moves_and_faults():
    reached = sum(map(play, SEEDS), Counter())
    assert not AT_LEAST - reached, reached


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_each_mutant_can_still_be_planted(mutant):
    compile(mutant.planted(), mutant.file, "exec")
