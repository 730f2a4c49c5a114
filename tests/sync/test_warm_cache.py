"""After any changes and one pull, a warm cache equals a cold one."""

import os
import random
import time
from unittest import mock

import pytest

from tasksync.github.repo import Repo
from tasksync.lists.cache import Cache
from tasksync.lists.model import ListBinding
from tasksync.plan.request import SyncRequest
from tasksync.sync.fetch import Fetcher
from tests.support.desk import REPO

BINDING = ListBinding(Repo("github.com", REPO), "/work")
FACTS = ("name", "id", "label", "progress_label", "permission", "default_branch", "total")


class World:
    """A repository, its neighbour and a clock that moves only when it is told to."""

    def __init__(self, desk, monkeypatch):
        self.desk, self.repo, self.now = desk, desk.repo, float(int(time.time()))
        self.other = desk.github.repository("acme/other")
        monkeypatch.setattr(time, "time", self._tick)
        for name in ("GITHUB_GRAPHQL_URL", "GH_TOKEN"):
            monkeypatch.setenv(name, desk.env[name])

    def _tick(self):
        self.now += 0.0001
        return self.now

    def wait(self, seconds=5):
        self.now += seconds

    def read(self, fetch="always", numbers=(), dry=False):
        with Fetcher(BINDING, SyncRequest(fetch, dry=dry)) as fetcher:
            fetcher.refresh(fetch)
            fetcher.look_up(numbers)
            return fetcher.backlog

    def check(self):
        warm = self.read()
        with mock.patch.dict(os.environ, CLAUDE_CONFIG_DIR=str(self.desk.home / "cold")):
            cold = self.read(dry=True)
        assert comparable(warm) == comparable(cold)
        return warm


def comparable(backlog):
    issues = {
        (issue.number, name): value
        for issue in backlog.issues.values()
        for name, value in issue._asdict().items()
        if issue.open and name != "label_off_at"
    }
    prs = {n: pr._replace(read_at=0) for n, pr in backlog.prs.items() if pr.state == "OPEN"}
    return {**issues, "prs": prs, **{name: getattr(backlog, name) for name in FACTS}}


@pytest.fixture
def world(desk, monkeypatch):
    return World(desk, monkeypatch)


def toggle(issue, label):
    (issue.unlabel if label in issue.labels else issue.label)(label)


def moves(world, dice):
    repo, word = world.repo, f"word{dice.randrange(1000)}"
    one = dice.choice(list(repo.issues.values()))
    everything = [*repo.issues.values(), *world.other.issues.values()]
    other = dice.choice([issue for issue in everything if issue is not one])
    pulls = [pr for pr in repo.pulls.values() if pr.state == "OPEN"]
    return {
        "open": lambda: repo.open(word, labels=dice.choice([["tasklist"], []])),
        "an outsider opens": lambda: repo.open(word, author="guest").edit(word, by="guest"),
        "edit": lambda: one.edit(word),
        "edit, read, edit": lambda: (one.edit(word), world.read(), one.edit(word * 2)),
        "retitle": lambda: one.retitle(word),
        "comment": lambda: one.comment(word),
        "assign": lambda: (one.unassign if one.assignees else one.assign)("someone"),
        "close": other.close,
        "reopen": other.reopen,
        "the label": lambda: toggle(one, "tasklist"),
        "the progress label": lambda: toggle(one, "in-progress"),
        "another label": lambda: toggle(one, "bug"),
        "block": lambda: other in one.blockers or one.blockers.append(other),
        "unblock": one.blockers.clear,
        "adopt": lambda: setattr(other, "parent", one),
        "disown": lambda: setattr(other, "parent", None),
        "milestone": lambda: setattr(one, "milestone", dice.choice(["Now", "Later", None])),
        "due date": lambda: repo.due.update(Now=1_800_000_000 + dice.randrange(9) * 86_400),
        "priority": lambda: one.fields.update(Priority=dice.choice(["High", "Low"])),
        "delete": lambda: len(repo.issues) > 4 and other.delete(),
        "transfer": lambda: len(repo.issues) > 4 and one.transfer(world.other),
        "pull request": lambda: repo.open_pr(
            word, f"Fixes #{one.number}", word, dice.choice(["main", "develop"])
        ),
        "merge": lambda: pulls and dice.choice(pulls).merge(),
        "give up": lambda: pulls and dice.choice(pulls).close(),
        "rights": lambda: repo.people.update(guest=dice.choice(["READ", "WRITE"])),
        "hide the neighbour": lambda: setattr(world.other, "readable", not world.other.readable),
        "rename": lambda: world.desk.github.rename(repo, f"acme/{word}"),
        "a session starts": lambda: world.read("start"),
        "one is read": lambda: world.read("needed", [one.number]),
        "time passes": lambda: world.wait(dice.choice([1, 5, 100_000])),
    }


@pytest.mark.parametrize("seed", range(6 * int(os.environ.get("PYTEST_MORE_SEEDS", "1"))))
def test_after_any_changes_a_warm_cache_equals_a_cold_one(world, seed):
    dice = random.Random(seed)
    world.desk.github.skew = dice.choice([0, 0, 300, -300])
    for number in range(8):
        world.repo.open("Issue", labels=["tasklist"] * (number < 6))
    world.other.open("Elsewhere")
    world.wait()
    world.read()
    if seed % 2:
        Cache(BINDING).note(page_size=4, page_size_at=world.now)
    for _ in range(6):
        for _ in range(dice.randint(1, 12)):
            possible = moves(world, dice)
            print(name := dice.choice(list(possible)))
            possible[name]()
        world.wait(dice.choice([0, 5, 5]))
        world.check()


def test_a_sub_issue_is_swapped_and_the_one_that_left_was_read_already(world):
    parent, first = world.repo.open("Parent"), world.repo.open("First")
    second, first.parent = world.repo.open("Second", labels=[]), parent
    world.wait()
    world.read()
    first.parent, second.parent = None, parent
    world.read("needed", [first.number])
    assert [link.number for link in world.check().issues[1].children] == [3]


@pytest.mark.parametrize("noticed_by", ["always", "start"])
def test_an_authors_rights_change(world, noticed_by):
    world.repo.open("Mine", author="guest").edit("Later", by="guest")
    for permission, trusted in (("READ", False), ("WRITE", True), ("READ", False)):
        world.repo.people["guest"] = permission
        world.wait()
        world.read(noticed_by)
        assert (not world.check().issues[1].suspect) == trusted


def test_a_renamed_repository_gives_its_issues_new_addresses(world):
    world.repo.open("Issue")
    world.wait()
    world.read()
    world.desk.github.rename(world.repo, "acme/gadgets")
    assert world.check().issues[1].url == "https://github.com/acme/gadgets/issues/1"


def test_a_start_sweeps_when_more_has_changed_than_one_page_shows(world):
    issues = [world.repo.open("Issue") for _ in range(6)]
    world.wait()
    world.read()
    Cache(BINDING).note(page_size=4, page_size_at=world.now)
    for issue in issues:
        issue.retitle("New")
    assert [issue.title for issue in world.read("start").issues.values()] == ["New"] * 6


@pytest.mark.parametrize("fate", ["close", "delete", "unlabel"])
def test_a_start_notices_an_issue_that_left(world, fate):
    issue, _ = world.repo.open("Goes"), world.repo.open("Stays")
    world.wait()
    world.read()
    getattr(issue, fate)(*["tasklist"] * (fate == "unlabel"))
    assert [n for n, one in world.read("start").issues.items() if one.open] == [2]
