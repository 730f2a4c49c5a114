"""The state machine's long run, on every core: `python -m tests.soak STEPS SEED`."""

import itertools
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.support.machine.run import play

_REPORT_EVERY = 10_000


def soak(steps, first_seed):
    reached, began, seeds = Counter(), time.monotonic(), itertools.count(first_seed)
    cores = os.cpu_count() or 1
    with ProcessPoolExecutor(cores) as pool:
        # Results are taken in order, so the same arguments always count the same seeds.
        running = [pool.submit(play, next(seeds)) for _ in range(4 * cores)]
        try:
            for seed in itertools.count(first_seed):
                before = reached["steps"]
                reached += running.pop(0).result()
                if reached["steps"] >= steps:
                    break
                if before // _REPORT_EVERY < reached["steps"] // _REPORT_EVERY:
                    print(f"{reached['steps']:,} steps, up to seed {seed}", flush=True)
                running.append(pool.submit(play, next(seeds)))
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"Seeds {first_seed} to {seed} passed in {time.monotonic() - began:.0f} s:")
    print(", ".join(f"{count:,} {what}" for what, count in reached.most_common()))


if __name__ == "__main__":
    soak(*map(int, sys.argv[1:]))
