from collections import Counter

import pytest

from tests.mutants import MUTANTS
from tests.support.machine.run import play

SEEDS = range(20)
# About half of what these seeds reach. Below that, the machine has gone quiet.
AT_LEAST = Counter(
    {
        "steps": 850,
        "closes": 30,
        "reopenings": 20,
        "holds": 10,
        "lost replies": 12,
        "kills": 12,
        "labels": 10,
        "comments": 20,
        "completions given up": 10,
        "publications": 2,
        "overlaps": 30,
        "overlapped writes": 10,
    }
)


def test_the_promises_hold_through_random_moves_and_faults():
    reached = sum(map(play, SEEDS), Counter())
    assert not AT_LEAST - reached, reached


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_each_mutant_can_still_be_planted(mutant):
    compile(mutant.planted(), mutant.file, "exec")
