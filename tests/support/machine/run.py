"""Play one seed in a fresh world."""

import os
import tempfile
from pathlib import Path
from random import Random
from unittest import mock

from tasksync.sandbox.server import Sandbox
from tests.support.machine.moves import Moves
from tests.support.machine.product import unpaced
from tests.support.machine.world import World

_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # where fsync is free


def play(seed):
    """Returns how much it reached. A failure carries the seed and the steps."""
    with (
        tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder,
        Sandbox() as sandbox,
        unpaced(),
        mock.patch.dict(os.environ, clear=True),
    ):
        world = World(Path(folder), sandbox)
        try:
            Moves(world, Random(seed)).play()
        except Exception as failure:
            failure.add_note("\n".join(world.log))
            failure.add_note(f"To play it again: make soak SEED={seed} STEPS=1")
            raise
    return world.promises.reached
