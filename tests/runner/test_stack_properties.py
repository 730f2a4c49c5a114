"""Random graphs, and a reviewer who does anything in any order, with or without a run between.

GitHub lags and refuses all the while. `--stack-seeds N` plays more of them.
"""

import random
from collections import Counter
from contextlib import suppress

from tasksync.git.run_branches import issue_of
from tests.support.stacks import METHODS, Stackers

ISSUES, MOVES = 4, 7

# It notes whether it starts afresh, and whether its blockers' work is there.
AGENT = """
if [ ! -e file-$N ]; then
  echo $N >> $SHARED/afresh
  for n in {blockers}; do [ -e file-$n ] || echo "$N lacks $n" >> $SHARED/faults; done
fi
sed 's/^/not /' file-$N > new; echo "$N" >> new; mv new file-$N; finish
"""


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--stack-seeds")))


class Review:
    """The moves of a reviewer, and what the reviewer may expect afterwards."""

    def __init__(self, team, dice):
        self.team, self.dice = team, dice
        team.repo.stacks = dice.random() < 0.4
        team.repo.misbehave()
        numbers = dice.sample(range(1, ISSUES + 1), ISSUES)
        waits = {
            number: dice.sample(numbers[:at], min(at, dice.choice([0, 1, 1, 1, 2, 2])))
            for at, number in enumerate(numbers)
        }
        print("waits", waits, "registered", team.repo.stacks)
        self.issues = team.plan(dict(sorted(waits.items())))
        for number, blockers in waits.items():
            team.script(number, AGENT.format(blockers=" ".join(map(str, blockers))))
        self.added = {}  # the files that people have put in each pull request, or merged into it
        self.asked, self.answered, self.commits = Counter(), Counter(), 0

    def own(self, pr):
        return self.added.setdefault(pr.number, {f"file-{issue_of(pr.head)}"})

    def move(self):
        if prs := list(self.team.open_prs().values()):
            moves = [self.merge_bottom, self.merge, self.rework, self.commit, self.reject]
            move, pr = self.dice.choices(moves, [3, 2, 2, 2, 1])[0], self.dice.choice(prs)
            print(move.__name__, pr.number, pr.head, "on", pr.base)
            move(pr)
        if self.dice.random() < 0.3:
            self.commits += 1
            self.team.person_commits("main", f"main-{self.commits}")
        if self.dice.random() < 0.5:
            self.answer()
        self.check_closes()

    def merge_bottom(self, _=None):
        bottoms = [pr for pr in self.team.open_prs().values() if pr.base == "main"]
        if bottoms:
            self.merge(self.dice.choice(bottoms))

    def merge(self, pr):
        """Outside a stack of GitHub's, this may be into the branch below."""
        below = next((other for other in self.team.prs() if other.head == pr.base), None)
        method, deletes = self.dice.choice(METHODS), self.dice.random() < 0.5
        with suppress(RuntimeError, ValueError):  # GitHub refuses it.
            pr.merge(method)
            print(" ", method, pr.number, "into", pr.base, "and delete" if deletes else "")
            if below and pr.base != "main" and below.state == "OPEN":
                self.own(below).update(self.own(pr))
            if deletes:
                pr.delete_branch(by_git=self.dice.random() < 0.5 and not pr.stack)

    def rework(self, pr):
        self.asked[issue_of(pr.head)] += 1
        pr.thread("file", "Say it differently")

    def commit(self, pr):
        self.commits += 1
        self.team.person_commits(pr.head, name := f"person-{self.commits}")
        self.own(pr).add(name)

    def reject(self, pr):
        pr.close()

    def answer(self):
        for number in self.team.waiting():
            if "tasksync:question" in self.issues[number].comments[-1]:
                print("answer", number)
                self.answered[number] += 1
                self.team.answer(number)

    def run(self):
        team, outcomes = self.team, self.team.stack()
        assert set(outcomes.values()) <= {"delivered", "closed", "asked", "skipped"}
        for number, pr in team.open_prs().items():
            assert self.own(pr) <= team.files(pr.head)
            if outcomes.get(number) != "skipped":  # One that waits is left as it was.
                assert team.shown(pr) <= self.own(pr), pr.number
                assert pr.base == "main" or not team.git("rev-list", f"{pr.head}..{pr.base}")
                pr.notice_push()
                assert pr.base != "main" or pr.tip.oid in pr.checks or pr.stack, "it has no CI"
        self.check_closes()
        afresh = Counter(map(int, team.read("afresh").split()))
        assert not team.read("faults")
        assert all(afresh[number] <= 1 + self.answered[number] for number in afresh)
        assert not Counter(team.starts()) - afresh - self.asked, "an agent that nobody asked for"
        ended = {issue_of(pr.head) for pr in team.prs() if pr.state == "CLOSED"}
        ended |= {issue_of(pr.head) for pr in team.prs() if pr.merge_commit and pr.base != "main"}
        assert ended.issuperset(team.waiting())

    def check_closes(self):
        landed = self.team.files()
        for number, issue in self.issues.items():
            assert issue.state == "OPEN" or f"file-{number}" in landed
        for pr in self.team.prs():
            assert pr.state != "MERGED" or pr.base != "main" or self.own(pr) <= landed


def test_stacks_stay_true(tmp_path, github, forker, seed):
    review = Review(Stackers(tmp_path, github, forker), dice := random.Random(seed))
    review.run()
    for _ in range(MOVES):
        review.move()
        if dice.random() < 0.5:
            review.run()
    for _ in range(4 * ISSUES):
        review.answer()
        review.run()
        if all(issue.state == "CLOSED" for issue in review.issues.values()):
            break
        review.merge_bottom()
    assert [issue.reason for issue in review.issues.values()] == ["COMPLETED"] * ISSUES
