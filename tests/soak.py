"""The state machines' long runs, on every core.

Usage: python -m tests.soak STEPS RUN_STEPS SEED [CORES]. STEPS are of the sync's machine, and
RUN_STEPS of the runner's.
"""

import gc
import itertools
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.support.machine.run import play as play_sync
from tests.support.run_machine.run import play as play_runs

_REPORTS = 20  # lines of progress
_MOST_FAILURES = 50  # by then something is plainly broken


def _settle_in(places):
    """A worker's threads take turns, which is quicker on one core. So is collecting seldom."""
    if hasattr(os, "sched_setaffinity") and (place := places.get()) is not None:
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[place % len(cores)]])
    gc.freeze()
    gc.set_threshold(50_000)


def attempt(play, seed):
    """What the seed reached, and its failure in words."""
    try:
        return play(seed), ""
    except Exception:
        return Counter(steps=1), traceback.format_exc()


def soak(play, steps, first_seed, cores):
    reached, began, seeds = Counter(), time.monotonic(), itertools.count(first_seed)
    cores, failed = cores or os.cpu_count() or 1, []
    every = max(1, steps // _REPORTS)
    places = multiprocessing.SimpleQueue()
    for place in range(cores):
        places.put(place if cores > 1 and play is play_sync else None)
    with ProcessPoolExecutor(cores, initializer=_settle_in, initargs=(places,)) as pool:
        # Results are taken in order, so the same arguments always count the same seeds.
        running = [pool.submit(attempt, play, next(seeds)) for _ in range(8 * cores)]
        try:
            for seed in itertools.count(first_seed):
                before = reached["steps"]
                counts, failure = running.pop(0).result()
                reached += counts
                if failure:
                    failed.append(seed)
                    print(f"Seed {seed} failed:\n{failure}", flush=True)
                if reached["steps"] >= steps or len(failed) >= _MOST_FAILURES:
                    break
                if before // every < reached["steps"] // every:
                    so_far = f"{reached['steps']:,} steps in {time.monotonic() - began:.0f} s"
                    print(f"{so_far}, up to seed {seed}, {len(failed)} failed", flush=True)
                running.append(pool.submit(attempt, play, next(seeds)))
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"Seeds {first_seed} to {seed} took {time.monotonic() - began:.0f} s:")
    print(", ".join(f"{count:,} {what}" for what, count in reached.most_common()))
    print(f"These seeds failed: {', '.join(map(str, failed))}" if failed else "All passed.")
    return bool(failed)


def main(steps, run_steps, first_seed, cores=None):
    failed = False
    for name, play, count in (("sync", play_sync, steps), ("runner", play_runs, run_steps)):
        if count:
            print(f"The {name}'s machine, for {count:,} steps", flush=True)
            failed |= soak(play, count, first_seed, cores)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
