"""How many of a project's ordinary commits would have been drafts, or would not have been pushed.

python -m bench.weakening [--commits N] [--each] 'GIT_DIR[=VERIFY]'...
"""

import argparse
import os
from collections import Counter

from tasksync.git.command import Git, GitFailed
from tasksync.proof.unfit import unfit
from tasksync.runner.pull_request.weakening import CI_IS_CHANGED, weakenings


def ordinary_commits(git: Git, count: int) -> list[str]:
    """The newest commits that have one parent and were not written by a bot."""
    log = git.text("log", "--no-merges", "--min-parents=1", "--format=%H %an", "HEAD")
    return [row.split()[0] for row in log.split("\n") if "[bot]" not in row][:count]


def measure(git: Git, commits: list[str], verify: str, each: bool) -> Counter[str]:
    tally: Counter[str] = Counter()
    for commit in commits:
        try:
            weakened = weakenings(git, f"{commit}^", commit, verify=verify, protected=())
            refused = unfit(git, f"{commit}^", commit)
        except GitFailed as error:  # a mirror may lack its largest files
            print(f"  {commit[:10]} is left out: {error}")
            continue
        changes_ci = any(weakening.what == CI_IS_CHANGED for weakening in weakened)
        tally.update(commits=1, drafts=bool(weakened), ci=changes_ci, unfit=bool(refused))
        if each:
            for finding in [*([] if changes_ci else weakened), *refused]:
                print(f"  {commit[:10]} {': '.join(finding)}")
    return tally


def row(name: str, tally: Counter[str]) -> str:
    def share(part: int, whole: int) -> str:
        return f"{part} of {whole} ({part / max(1, whole):.1%})"

    drafts = share(tally["drafts"], tally["commits"])
    apart_from_ci = share(tally["drafts"] - tally["ci"], tally["commits"] - tally["ci"])
    return f"| {name} | {drafts} | {apart_from_ci} | {tally['unfit']:d} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", metavar="GIT_DIR[=VERIFY]")
    parser.add_argument("--commits", type=int, default=150, help="how many of each project")
    parser.add_argument("--each", action="store_true", help="also print what was found")
    options = parser.parse_args()
    print("| Project | Drafts | Apart from CI changes | Not pushed |\n|---|---|---|---|")
    total: Counter[str] = Counter()
    for project in options.projects:
        git_dir, _, verify = project.partition("=")
        git = Git.of(os.path.abspath(git_dir))
        commits = ordinary_commits(git, options.commits)
        tally = measure(git, commits, verify, options.each)
        print(row(f"{git_dir} up to {commits[0][:10]}", tally))
        total.update(tally)
    print(row("All", total))


if __name__ == "__main__":
    main()
