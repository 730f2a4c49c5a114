"""Random git life under the default settings, against an oracle that knows what each task wrote.

Every write is a line that no other has, so the oracle only has to look for that line.
`python -m tests.support.git_life FIRST COUNT` plays that many seeds.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
from collections import Counter
from random import Random
from types import SimpleNamespace

from tests.support.machine.product import InProcess
from tests.support.machine.promises import require
from tests.support.machine.run import clean_slate
from tests.support.workshop import Workshop

SLOTS = 40
SCRIPTS = 8
MARK = r"mark-\d+-"
DATES = ("", "", "", "2001-01-01T00:00:00Z", "2040-01-01T00:00:00Z")
COLLEAGUE = "export GIT_{AUTHOR,COMMITTER}_EMAIL=colleague@example.invalid"


class Life:
    def __init__(self, folder, github, random):
        unwatched = SimpleNamespace(watching=lambda out: contextlib.nullcontext())
        self.desk = desk = InProcess(folder, github, unwatched)
        self.random, self.log, self.reached = random, [], Counter()
        self.wrote = {1: set(), 2: set()}  # by issue
        self.left = {}  # by issue: what it wrote and had not taken back by its completion
        self.unreadable = {}  # the mark in each such file
        self.completed, self.current = set(), 0
        self.serial = itertools.count()
        self.slots, self.scripts = random.sample(range(SLOTS), SLOTS), list(range(SCRIPTS))
        rows = (f"slot {n}.\n" + f"filler {n}\n" * random.choice((1, 4)) for n in range(SLOTS))
        (desk.project / "slots.py").write_text("".join(rows))
        for number in self.scripts:
            (desk.project / f"script{number}").write_text(f"script {number}\n")
        desk.git("init", "-qb", "main", "--template=")
        desk.git("remote", "add", "origin", "unset")
        self.shop = Workshop(desk).furnish()
        self.has_submodule = random.random() < 0.4
        if self.has_submodule:
            self.shop.add_submodule()
        if random.random() < 0.3:
            self.move([Life.turn_reflogs_off])
        self.shop.sh(f"git clone -q --template= {desk.repo.remote} ../button")
        self.issues = {issue.number: issue for issue in desk.open(2)}
        desk.start()

    def sh(self, line):
        """A step that git refuses, as it does a conflict, is taken back."""
        if date := self.random.choice(DATES):
            self.reached["odd date"] += 1
            line = f"export GIT_{{AUTHOR,COMMITTER}}_DATE={date}; {line}"
        self.log.append(f"  {line}")
        undo = "git rebase --abort || git revert --abort || git merge --abort"
        self.shop.sh(f"({line}) >/dev/null 2>&1 || ({undo}) 2>/dev/null || true")

    def play(self):
        for number in self.random.choice(((1, 2), (1, 2), (1, 2, 1))):
            is_given_back = not self.current and self.random.random() < 0.3
            self.work_on(number, "pending" if is_given_back else "completed")
            for _ in range(self.random.randint(1, 4)):
                self.move(self.MOVES)
            self.stop()
        self.tidy_up()
        self.stop()

    def work_on(self, number, ending):
        if number in self.completed:
            return
        self.log.append(f"start #{number}")
        self.desk.update(number, "in_progress", background=False)
        self.current = number
        self.move(self.WRITES)
        for _ in range(self.random.randint(1, 5)):
            self.move(self.WRITES + self.MOVES)
        index, is_blind = self.desk.project / ".git/index", self.random.random() < 0.2
        self.log.append(f"#{number} is {ending}" + (", with no index to read" if is_blind else ""))
        index.chmod(0 if is_blind else 0o644)
        self.desk.update(number, ending, background=False)
        if ending == "completed":
            self.completed.add(number)
        told = self.desk.stop().user
        index.chmod(0o644)
        self.reached["unknown"] += "could not be read" in told
        self.stop() if is_blind else self.judge()

    def move(self, choices):
        move = self.random.choice(choices)
        self.log.append(move.__name__)
        self.reached[move.__name__] += 1
        move(self)

    # What a task writes

    def mark(self):
        self.wrote[self.current].add(mark := f"mark-{next(self.serial)}-")
        self.log.append(f"  {mark}")
        return mark

    def edit(self):
        path = self.desk.project / "slots.py"
        path.write_text(path.read_text().replace(f"slot {self.slots.pop()}.", self.mark()))

    def add(self):
        with (self.desk.project / f"new{self.random.randrange(3)}.py").open("a") as file:
            file.write(f"{self.mark()}\n")

    def chmod(self):
        self.wrote[self.current].add(name := f"script{self.scripts.pop()}")
        self.sh(f"chmod +x {name}")

    def add_unreadable(self):
        (path := self.desk.project / f"locked{next(self.serial)}").write_text(mark := self.mark())
        path.chmod(0)
        self.unreadable[path] = mark

    def commit_in_a_scratch_clone(self):
        name = f"scratch{next(self.serial)}"
        bring = self.random.choice(("pull --ff-only ../{} HEAD", "fetch ../{0} HEAD:{0}"))
        self.sh(
            f"git clone --template= . ../{name} && (cd ../{name} && echo {self.mark()} >{name}.py"
            f" && git add {name}.py && git commit -m Scratch) && git {bring.format(name)}"
        )

    def edit_the_submodule(self):
        if not self.has_submodule:
            return self.edit()
        self.reached["submodule"] += 1
        return self.sh(f"echo {self.mark()} >>library/lib.py")

    WRITES = (edit, edit, edit, add, add, chmod, add_unreadable)
    WRITES += (commit_in_a_scratch_clone, edit_the_submodule, edit_the_submodule)

    # What happens to it

    def commit(self, options=""):
        while self.unreadable:
            self.unreadable.popitem()[0].chmod(0o644)
        if self.has_submodule:
            name = f"refs/heads/b{next(self.serial)}"
            self.sh(f"cd library && git commit -am Library && git push origin HEAD:{name}")
        self.sh(f"git add -A && git commit -m 'Work {next(self.serial)}' {options}")

    def commit_tracked(self):
        self.sh(f"git commit -am 'Work {next(self.serial)}'")

    def amend(self):
        if self.shop.sh("git rev-list origin/main..HEAD"):
            self.commit("--amend")

    def stash(self):
        self.sh("git stash" if self.unreadable else "git stash -u")

    def pop(self):
        self.sh("git diff --quiet HEAD && { git stash pop || git reset --hard; }")

    def drop(self):
        self.sh(self.random.choice(("git stash drop", "git checkout -- .", "git clean -f new*")))

    def drop_commit(self):
        if self.shop.sh("git rev-list origin/main..HEAD"):
            self.sh("git reset --keep HEAD~")

    def branch(self):
        self.sh(self.random.choice((f"git checkout -b b{next(self.serial)}", "git checkout main")))

    def rebase(self):
        self.sh("git rebase origin/main")

    def revert(self):
        if self.shop.sh("git rev-list origin/main..HEAD"):
            self.sh("git revert --no-edit HEAD")

    def push(self):
        self.sh("git push origin HEAD:main")

    def squash(self, what="HEAD"):
        """As a maintainer would, in another clone."""
        tip = self.shop.sh(f"git rev-parse {what}")
        self.sh(
            f"git push -f origin {tip}:refs/review/head && cd ../button && git fetch origin"
            " && git reset --hard origin/main && git fetch origin refs/review/head"
            f" && git merge --squash {tip} && git commit -m Squashed && git push origin main"
            " && cd ../project && git fetch origin"
        )

    def empty_reflogs(self):
        """The stash is a reflog too, and stays."""
        self.sh("rm -rf .git/logs/HEAD .git/logs/refs/heads .git/logs/refs/remotes")

    def turn_reflogs_off(self):
        self.sh("git config core.logAllRefUpdates false")
        self.empty_reflogs()

    def fetch_a_colleagues_work(self):
        """It changes the file that the tasks change, on a branch of theirs or on main."""
        branch = self.random.choice(("main", f"theirs{next(self.serial)}"))
        self.sh(
            f"{COLLEAGUE}; cd ../button && git fetch origin && git reset --hard origin/main"
            f" && sed -i 's/slot {self.slots.pop()}[.]/theirs/' slots.py && git commit -am Theirs"
            f" && git push origin HEAD:refs/heads/{branch} && cd ../project && git fetch origin"
        )
        if branch != "main" and self.random.random() < 0.5:
            self.sh(f"git checkout {branch} && git checkout -")  # with no reflog, it stays there

    MOVES = (commit, commit, commit, commit_tracked, amend, stash, pop, drop, drop_commit)
    MOVES += (branch, branch, rebase, revert, push, push, squash, squash)
    MOVES += (empty_reflogs, fetch_a_colleagues_work, fetch_a_colleagues_work)

    def tidy_up(self):
        """All that is left either lands or is thrown away."""
        self.log.append("tidy up")
        self.commit()
        self.pop()
        self.commit()
        self.stop()
        for name in self.shop.sh("git branch --format='%(refname:short)'").split():
            if self.random.random() < 0.8:
                self.squash(name)
        self.sh("git stash clear; git checkout -fB main origin/main && git clean -fd")
        self.sh("git branch --format='%(refname:short)' | grep -vx main | xargs git branch -D")
        self.sh("git submodule update --force")

    # The oracle

    def found_in(self, line):
        text = self.shop.sh(f"{{ {line}; }} 2>/dev/null; true")
        return {*re.findall(MARK, text), *re.findall(r"100755 .*(script\d+)", text)}

    def stop(self):
        self.desk.stop()
        self.judge()

    def in_the_submodule(self, commits):
        """The marks in the submodule's commits that these commits name."""
        if not self.has_submodule:
            return set()
        return self.found_in(
            f"for at in $({commits}); do git -C library show $(git rev-parse $at:library):lib.py;"
            " done"
        )

    def judge(self):
        landed = self.found_in("git log -p --raw origin/main")
        landed |= self.in_the_submodule("git rev-list origin/main")
        here = {*self.unreadable.values()} | self.found_in(
            "cat *.py library/lib.py locked*; find script* -perm -100 -printf '100755 %p\\n';"
            "for at in $(git rev-parse --branches) $(git stash list --format='%H %H^3');"
            " do git grep -h mark- $at; git ls-tree $at; done"
        )
        here |= self.in_the_submodule("git rev-parse --branches")
        untidy = "git status -s; git stash list; git rev-list HEAD --branches ^origin/main"
        is_tidy = not here - landed and not self.shop.sh(untidy)
        for number, issue in self.issues.items():
            if issue.state == "CLOSED":
                only_here = sorted(self.wrote[number] & here - landed)
                require(not only_here, f"#{number} closed while {only_here} was only local")
                self.reached["closed"] += bool(self.wrote[number])
                self.wrote[number].clear()
            elif number in self.completed:
                self.reached["held"] += 1
                left = self.left.setdefault(number, self.wrote[number] & (here | landed))
                has_landed = is_tidy and left & landed
                require(not has_landed, f"#{number} stays open, though its work has landed")


def play(seed):
    with clean_slate() as (folder, github):
        life = Life(folder, github, Random(seed))
        try:
            life.play()
        except Exception as failure:
            status = life.desk.run("sync", "--all").out
            failure.add_note("\n".join([*life.log, status, f"That was seed {seed}."]))
            raise
    return life.reached


def without_roots_rights(*command):
    """Root may read every file, so it gives that right up for this command."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    return [*drop, *command] if os.geteuid() == 0 else list(command)


if __name__ == "__main__":
    if os.geteuid() == 0 and sys.argv[3:] != ["limited"]:
        again = without_roots_rights(sys.executable, "-m", __spec__.name, *sys.argv[1:], "limited")
        sys.exit(subprocess.call(again))
    first, count = map(int, sys.argv[1:3])
    print(json.dumps(sum(map(play, range(first, first + count)), Counter())))
