"""Play one seed in a fresh world."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from random import Random
from unittest import mock

from tests.support.github.server import FakeGitHub
from tests.support.machine.checkout import GitMoves, GitWorld
from tests.support.machine.moves import Moves
from tests.support.machine.product import unpaced
from tests.support.machine.team import TeamMoves, TeamWorld
from tests.support.machine.world import World

_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # where fsync is free
_WITH_GIT = 16  # one seed in so many, since each git command costs as much as a step
_WITH_TEAM = 4


@contextmanager
def clean_slate():
    """An empty folder and a fake GitHub, with nothing in the environment."""
    with (
        tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder,
        FakeGitHub() as github,
        unpaced(),
        mock.patch.dict(os.environ, clear=True),
    ):
        yield Path(folder), github


def play(seed):
    """Returns how much it reached. A failure carries the seed and the steps."""
    with clean_slate() as (folder, github):
        kind, moves = (World, Moves) if seed % _WITH_GIT else (GitWorld, GitMoves)
        if seed % _WITH_TEAM == _WITH_TEAM - 1:
            kind, moves = TeamWorld, TeamMoves
        world = kind(folder, github)
        try:
            moves(world, Random(seed)).play()
        except Exception as failure:
            failure.add_note("\n".join(world.log))
            failure.add_note(f"To play it again: make soak SEED={seed} STEPS=1 RUN_STEPS=0")
            raise
    return world.promises.reached
