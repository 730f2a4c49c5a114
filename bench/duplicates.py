"""Score the duplicate guard: `python -m bench.duplicates PAIRS.tsv`.

The file has the columns kind, project, title_a and title_b. Each title_b is a new task that meets
a list of 20: its title_a, and 19 unrelated titles of the same project.
"""

import csv
import random
import sys
from collections import Counter, defaultdict

from tasksync.claude.task import Task
from tasksync.guards import duplicates
from tasksync.settings import Guards

DRAWS = 10
OTHERS = 19


def score(pairs: list[dict[str, str]]) -> dict[str, Counter[str]]:
    related = defaultdict(set)
    for pair in pairs:
        related[pair["title_a"]].add(pair["title_b"])
        related[pair["title_b"]].add(pair["title_a"])
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for draw in range(DRAWS):
        chance = random.Random(draw)
        for pair in pairs:
            old, new = pair["title_a"], pair["title_b"]
            project = {p["title_a"] for p in pairs if p["project"] == pair["project"]}
            others = chance.sample(sorted(project - related[new] - {old, new}), OTHERS)
            tasks = [Task(str(at), title) for at, title in enumerate([old, *others], 1)]
            advice = duplicates.advice(Task("99", new), tasks, Guards())
            totals[pair["kind"]].update(
                pairs=1,
                named=advice is not None and advice.about == ("1",),
                advised=advice is not None,
                refused=duplicates.refusal(Task("99", new), tasks) is not None,
            )
    return totals


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    print("| Kind | Pairs | Its pair is named | Any advice | Refused |\n|---|---|---|---|---|")
    for kind, counts in score(rows).items():
        rates = (f"{counts[key] / counts['pairs']:.1%}" for key in ("named", "advised", "refused"))
        print(f"| {kind} | {counts['pairs'] // DRAWS} | {' | '.join(rates)} |")
