"""The state machine's long run: `python -m tests.soak STEPS SEED`."""

import sys

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.machine import Machine

if __name__ == "__main__":
    wanted, next_seed = map(int, sys.argv[1:])
    batch = settings(
        max_examples=50,
        stateful_step_count=60,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        phases=[Phase.generate],  # shrinking takes minutes, and the steps are printed anyway
        suppress_health_check=list(HealthCheck),
    )
    while Machine.steps < wanted:
        run_state_machine_as_test(seed(next_seed)(lambda: Machine()), settings=batch)
        print(f"seed {next_seed} passed; {Machine.steps:,} steps so far", flush=True)
        next_seed += 1
