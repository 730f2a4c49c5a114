"""Play one seed of the runner's machine in a fresh world."""

import functools
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

from tests.support.forker import Forker
from tests.support.machine.run import clean_slate
from tests.support.run_machine.moves import Moves
from tests.support.run_machine.world import World


@functools.cache
def _forker():
    """It ends with this process, when its input closes."""
    return Forker(str(Path(__file__).with_name("product.py")))


@contextmanager
def fresh_world():
    """A failure inside carries the steps."""
    with clean_slate() as (folder, github), closing(World(folder, github, _forker())) as world:
        try:
            yield world
        except Exception as failure:
            failure.add_note("\n".join(world.log))
            raise


def play(seed):
    """Returns how much it reached."""
    try:
        with fresh_world() as world:
            Moves(world, Random(seed)).play()
    except Exception as failure:
        failure.add_note(f"To play it again: make soak STEPS=0 RUN_STEPS=1 SEED={seed}")
        raise
    return world.promises.reached
