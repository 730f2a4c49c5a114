"""Play one seed of the runner's machine in a fresh world."""

import functools
from contextlib import contextmanager
from pathlib import Path
from random import Random

from tests.support.forker import Forker
from tests.support.machine.run import clean_slate
from tests.support.run_machine.moves import MOVES, Moves
from tests.support.run_machine.world import Setting, World


@functools.cache
def forker():
    """It ends with this process, when its input closes."""
    return Forker(str(Path(__file__).with_name("product.py")))


@contextmanager
def fresh_world(**setting):
    """A failure inside carries the steps."""
    with clean_slate() as (folder, github), World(folder, github, forker()) as world:
        try:
            world.set_up(Setting(**setting))
            yield world
        except Exception as failure:
            failure.add_note("\n".join(world.log))
            raise


def setting_of(seed):
    """Each bit of a seed turns one thing on, so sixteen in a row have every combination."""
    return {name: bool(seed >> place & 1) for place, name in enumerate(Setting._fields)}


def play(seed, moves=MOVES):
    """Returns how much it reached. With two workers, a seed may take another course each time."""
    try:
        with fresh_world(**setting_of(seed)) as world:
            Moves(world, Random(seed)).play(moves)
    except Exception as failure:
        failure.add_note(f"To play it again: make soak STEPS=0 RUN_STEPS=1 SEED={seed}")
        raise
    return world.promises.reached
