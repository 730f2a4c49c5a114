"""What `list` and `graph` say of stacks, and of the issues that a run leaves alone."""

from tasksync.github.model import Backlog, Issue, Link
from tasksync.lists.model import Record
from tasksync.lists.tracked import Tracked
from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.settings import Settings


def run_pull(desk, number, below=None):
    base = below.head if below else "main"
    return desk.repo.open_pr("Work", f"Fixes #{number}", f"tasksync/{number}-abcdef", base)


def test_a_row_says_why_a_run_leaves_a_ready_issue_alone(desk, unhurried):
    (edited,), (theirs, built, beside, above, _) = desk.open(author="stranger"), desk.open(5)
    edited.edit("Do something else", by="stranger")
    desk.repo.open_pr("Mine", f"Fixes #{theirs.number}").thread("file", "Rename this")
    desk.start()
    above.blockers += [built, beside]
    run_pull(desk, built.number).draft = True

    def rows(run_settings):
        desk.settings(f"[run]\n{run_settings}")
        found = desk.cli("list", "--json").json["issues"]
        return {row["number"]: (row["state"], row["run_reason"]) for row in found}

    assert rows("stack = true") == {
        1: ("blocked", None),
        2: ("ready", "not_a_runs"),
        3: ("blocked", None),
        4: ("ready", "stack_unfit"),
        5: ("blocked", None),
        6: ("ready", None),
    }
    capped = rows("max_open = 1")
    assert capped[4] == capped[6] == ("ready", "max_open")
    said = " ".join(desk.cli("list", "--ready").out.split())
    assert "Issue 6 (a run leaves it alone: runs have 1 pull request open" in said


def test_graph_shows_the_stacks_that_stand_and_those_that_would_be_built(desk):
    first, second, third, urgent, _ = desk.open(5)
    urgent.label("P0")
    for issue in (second, third, urgent):
        issue.blockers.append(first)
    run_pull(desk, 3, below=run_pull(desk, 1))

    def stacks(*flags):
        found = desk.cli("graph", "--json", *flags).json["stacks"]
        return [[(level["issue"], level["pull_request"]) for level in stack] for stack in found]

    assert stacks() == [[(1, 6), (3, 7)]]
    assert stacks("--stack") == [[(1, 6), (3, 7), (4, None), (2, None)]]
    assert "from the bottom: #1 (PR 6) → #3 (PR 7) → #4 → #2" in desk.cli("graph", "--stack").out
    drawn = desk.cli("graph", "--format", "mermaid").out
    assert 'subgraph stack1 ["Stack: #35;1 → #35;3"]\n        n1\n        n3\n    end' in drawn


def test_the_issues_of_one_large_stack_do_not_each_look_at_all_the_others():
    class Counted(int):
        hashes = 0

        def __hash__(self):
            Counted.hashes += 1
            return int(self)

    def hashes(size):
        numbers, Counted.hashes = list(map(Counted, range(1, size + 1))), 0
        issues = [Issue(number) for number in numbers]
        issues[-1] = Issue(numbers[-1], blockers=tuple(map(Link, numbers[:-1])))
        items = {x.number: Item(x, Tracked(x.number, Record("")), "pending") for x in issues}
        settings = Settings()._replace(run=Settings().run._replace(stack=True))
        view = runs.RunView.of(items, Backlog("acme/widgets"), settings)._replace(holders={0: "x"})
        assert len(view.stacks) == size
        assert not any(runs.left_alone(item, view) for item in items.values())
        return Counted.hashes

    assert hashes(1_000) < 11 * hashes(100)
