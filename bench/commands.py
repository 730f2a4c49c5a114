"""Score the check classifier: `python -m bench.commands FILE.tsv`.

The file has the columns label and command. A label is `check`, or anything else for a command whose
success proves nothing. Each command is read in an empty folder, so only its words count.
"""

import csv
import sys
import tempfile

from tasksync.guards.effects import checks_in
from tasksync.guards.scope import Scope


def report(rows: list[dict[str, str]]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        proofs = {
            row["command"]
            for row in rows
            if any(ran.decisive for ran in checks_in(row["command"], folder, Scope(folder)))
        }
    checks = [row["command"] for row in rows if row["label"] == "check"]
    others = [row["command"] for row in rows if row["label"] != "check"]
    missed = [f"missed: {command}" for command in checks if command not in proofs]
    false = [f"false proof: {command}" for command in others if command in proofs]
    found = len(checks) - len(missed)
    score = [
        f"Checks recognised: {found} of {len(checks)} ({found / max(len(checks), 1):.0%})",
        f"False proofs: {len(false)} of {len(others)}",
    ]
    return "\n".join([*score, *missed, *false])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with open(sys.argv[1], encoding="utf-8-sig", newline="") as file:
        print(report(list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))))
