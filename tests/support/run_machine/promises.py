"""The run's promises in docs/promises.md, judged from outside: by git, GitHub and the stand-ins."""

import itertools
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from typing import NamedTuple

from tasksync.fake_github.tracker import MAINTAINER, VIEWER
from tests.support.github import remote
from tests.support.machine.promises import PROGRESS, WAITING, require
from tests.support.run_machine.runs import is_alive
from tests.support.run_machine.stand_ins import PLAIN_CHECK, PLAIN_SETUP

_EVERY_FILE = ("log", "--all", "-m", "--name-only", "--format=")
_MAY_CHANGE = re.compile(r"\.git/(objects/|(logs/)?refs/(remotes|heads/tasksync)/)")


class Turn(NamedTuple):
    issue: int
    work: str  # the file that it adds
    kind: str


class CheckedWork(NamedTuple):
    work: str
    run: object


class Wish(NamedTuple):
    pull: object
    words: str
    id: str


def pulls_of(issue):
    pulls = list(issue.repository.pulls.values())
    return [pull for pull in pulls if re.match(rf"Fixes #{issue.number}\b", pull.body)]


def is_waiting(issue):
    return WAITING in issue.labels


def said_by(login, conversation):
    inline = (said for thread in getattr(conversation, "threads", ()) for said in thread.comments)
    return [said for said in (*conversation.events("Comment"), *inline) if said.by == login]


def stack_of(issue):
    """The issue, and all that blockers join it to."""
    found, issues = [issue], list(issue.repository.issues.values())
    for one in found:
        found += [x for x in issues if x not in found and (x in one.blockers or one in x.blockers)]
    return found


def has_conflict(pull):
    """By git, since GitHub may be wrong about a stack."""
    base = remote.tip(bare := pull.repository.remote, pull.base)
    return remote.conflicts(bare, base, pull.tip)


def visibly_waits(issue):
    """It has the label, and the last word is tasksync's."""
    comments = issue.events("Comment")
    return is_waiting(issue) and bool(comments) and comments[-1].by == VIEWER


def users_files(desk):
    names = (path.relative_to(desk.project) for path in desk.project.rglob("*") if path.is_file())
    return {str(n): (desk.project / n).read_bytes() for n in names if not _MAY_CHANGE.match(str(n))}


class Promises:
    def __init__(self, team, desks, setting):
        self.reached, self.now = Counter(), itertools.count(1).__next__
        self._team, self._repo, self._desks = team, team.repo, desks
        self._setup = PLAIN_SETUP if setting.setup else ":"
        self._written = []  # each file that an agent has written: its issue, and where it was
        self._users_files = {desk: users_files(desk) for desk in desks}
        self._private = [team.git("rev-parse", "HEAD", cwd=desk.project) for desk in desks]
        self._finished, self._checked = {}, {}  # by issue: the last turn's file, and CheckedWork
        self._news_at = defaultdict(int)  # when a person last did what an agent may have to hear
        self._wishes, self._heard, self._reviewers_files = [], "", []
        self._passing = set()  # the commits that have passed in a fresh clone
        self._in_vain = set()  # (run, issue), where the pull request was closed under the run
        # The ids of tasksync's comments, and of those that a run posted after it had overslept.
        self._posted, self._late = set(), set()

    # What the world tells

    def person_acts(self, *issues):
        self._news_at |= {one.number: self.now() for issue in issues for one in stack_of(issue)}

    def work_is_unwanted(self, issue):
        self._finished.pop(issue.number, None)
        self._checked.pop(issue.number, None)

    def rejected(self, issue, runs):
        """What was built on its work falls with it."""
        for one in stack_of(issue):
            self.work_is_unwanted(one)
            self._in_vain |= {(run, one.number) for run in runs}

    def wished(self, pull, words, id):
        self._wishes.append(Wish(pull, words, id))

    def reviewer_pushed(self, pull, name):
        self._reviewers_files.append((pull, name))
        self.reached["pushes of a reviewer"] += 1

    def agent_hears(self, prompt):
        self._heard += prompt

    def turn_ends(self, run, turn, is_finished):
        if is_finished and turn.issue not in run.overdue:
            self._finished[turn.issue] = turn.work

    def at_stop(self, run, runs):
        stop = run.stop
        number = stop.issue if stop.is_in_a_clone else 0
        if stop.kind == "agent":
            self.reached[f"turns: {run.turns[stop.pid].kind}"] += 1
            self.reached["two agents in one run"] += sum(map(is_alive, run.turns)) > 1
            if number not in run.overdue:
                self._one_agent(number, runs)
                self._not_done_again(number, run)
        elif stop.kind == "worked":
            files = (stop.folder / f"{run.turns[stop.pid].work}{end}" for end in ("", ".ignored"))
            self._written += [(number, x) for x in files if x.exists() and x.stat().st_size]
        elif stop.kind == "checked" and stop.detail == "0 0" and number not in run.overdue:
            work = self._finished.get(number)
            if work and (stop.folder / work).exists() and (run, number) not in self._in_vain:
                self._checked[number] = CheckedWork(work, run)
        overslept = [self._repo.issues[number] for number in run.overdue]
        self._late |= {said.id for said in self._comments(overslept)} - self._posted
        self._posted = {said.id for said in self._comments(self._repo.issues.values())}

    def after_kill(self, has_all_ended):
        require(has_all_ended, "an agent or a check has outlived its run")

    def after_step(self):
        for issue in self._repo.issues.values():
            self._one_pull(issue)
        for pull in self._repo.pulls.values():
            self._passes_as_it_says(pull)
        self._nothing_twice()

    # 1. No issue has two agents at once, or two pull requests.

    def _one_agent(self, number, runs):
        turns = (pair for run in runs if number not in run.overdue for pair in run.turns.items())
        agents = [pid for pid, turn in turns if turn.issue == number and is_alive(pid)]
        require(len(agents) < 2, f"#{number} has two agents at once")

    def _one_pull(self, issue):
        """Another may follow one that a person has closed, once a person has freed the issue."""
        for earlier, later in itertools.pairwise(pulls_of(issue)):
            require(earlier.state == "CLOSED", f"#{issue.number} has two pull requests")
            closed_at = earlier.events("ClosedEvent")[0].at
            acts = (x for x in issue.events("Comment", "UnlabeledEvent") if x.by == MAINTAINER)
            require(
                any(closed_at < act.at < later.created_at for act in acts),
                f"#{issue.number} got another pull request, unasked, after one was closed",
            )

    # 2. A pull request that says that the check passed on a commit passes in a fresh clone of it.

    def _passes_as_it_says(self, pull):
        commits = re.findall(r"The check passed on commit (\w+)", pull.body)
        require(len(commits) == 1, f"pull request #{pull.number} names {len(commits)} commits")
        if (commit := commits[0]) in self._passing:
            return
        script = f"""git clone -q --no-local --branch={pull.head} {self._team.bare} . &&
            git merge-base --is-ancestor {commit} HEAD && git checkout -q {commit} &&
            ({self._setup}) && ({PLAIN_CHECK}) && git diff --quiet"""
        with tempfile.TemporaryDirectory(dir=self._team.bare.parent) as clone:
            code = subprocess.call(["sh", "-c", script], cwd=clone)
        require(not code, f"pull request #{pull.number} says passed, and fails in a fresh clone")
        self._passing.add(commit)
        self.reached["checked heads"] += 1

    # 3. Checked work is never done again.

    def _not_done_again(self, number, run):
        """An agent may only add to it, and only for a conflict or what a person has done since."""
        self._finished.pop(number, None)
        if not (checked := self._checked.pop(number, None)):
            return
        if checked.run.had_full_disk:  # The sixth promise holds its work to be kept somewhere.
            return
        if (run.stop.folder / checked.work).exists():
            pulls = (pull for pull in pulls_of(self._repo.issues[number]) if pull.state == "OPEN")
            has_markers = "<<<<" in (run.stop.folder / "shared").read_text()
            has_news = (
                has_markers
                or any(map(has_conflict, pulls))
                or self._news_at[number] > checked.run.began
            )
            require(has_news, f"an agent was started for nothing on the checked work of #{number}")
            self.reached["turns on top of checked work"] += 1
            return
        is_elsewhere = run.desk is not checked.run.desk or checked.run.is_overdue
        is_on_remote = self._team.git("rev-list", "-1", "--all", "--", checked.work)
        require(
            checked.run.was_cut_off and is_elsewhere and not is_on_remote,
            f"the checked work of #{number} is done again",
        )
        self.reached["checked work out of reach"] += 1

    # 4. The user's repository is unchanged, but for fetched refs and saved branches.

    def after_run(self, run):
        before, now = self._users_files[run.desk], users_files(run.desk)
        changed = sorted({name for name, _ in before.items() ^ now.items()})
        require(not changed, f"the user's repository has changed: {', '.join(changed)}")
        published = self._team.git("rev-list", "--all").split()
        require(not set(self._private) & set(published), "a commit of the user's was published")
        self._work_exists()

    # 5. Each piece of feedback is answered once, or the issue visibly waits for a person.

    def _comments(self, issues):
        conversations = [where for issue in list(issues) for where in (issue, *pulls_of(issue))]
        return [said for where in conversations for said in said_by(VIEWER, where)]

    def _answers(self, wish):
        return [said for said in said_by(VIEWER, wish.pull) if f"-{wish.id} -->" in said.what]

    def _nothing_twice(self):
        for wish in self._wishes:
            answers = self._answers(wish)
            in_time = [answer for answer in answers if answer.id not in self._late]
            require(len(in_time) < 2, f"{wish.words} is answered twice")
            require(not answers or wish.words in self._heard, f"no agent has heard {wish.words}")
        comments = self._comments(self._repo.issues.values())
        texts = Counter(said.what for said in comments if said.id not in self._late)
        require(max(texts.values(), default=0) < 2, "a comment is posted twice")

    def at_rest(self):
        for issue in self._repo.issues.values():
            require(PROGRESS not in issue.labels, f"#{issue.number} is left in progress")
            pulls = [pull for pull in pulls_of(issue) if pull.state == "OPEN"]
            if issue.state == "OPEN" and visibly_waits(issue):
                self.reached["issues that wait"] += 1
            elif issue.state == "OPEN" and _is_held_up(issue):
                self.reached["issues that their stack holds up"] += 1
            elif issue.state == "OPEN":
                require(pulls, f"#{issue.number} has no pull request, and waits for nobody")
                self._is_up_to_date(pulls[0])
        for pull, name in self._reviewers_files:
            is_kept = self._team.git("ls-tree", pull.head, name)
            require(is_kept, f"a reviewer's commit on #{pull.number} is lost")
        self.reached["pull requests"] += len(self._repo.pulls)
        self.reached["stacked pull requests"] += sum(x.base != "main" for x in self._team.prs())
        self.reached["answered wishes"] += sum(bool(self._answers(x)) for x in self._wishes)

    def _is_up_to_date(self, pull):
        for wish in self._wishes:
            require(wish.pull is not pull or self._answers(wish), f"{wish.words} is not answered")
        require(not has_conflict(pull), f"pull request #{pull.number} is left in conflict")
        commit = re.search(r"The check passed on commit (\w+)", pull.body)[1]
        later = self._team.git("log", "--first-parent", "--format=%cn", f"{commit}..{pull.head}")
        is_current = set(later.split()) <= {"Reviewer", "Sandbox"}
        require(is_current, f"the body of #{pull.number} is about an earlier delivery")

    def never_at_rest(self):
        require(False, "the runs never come to rest")

    # 6. Work that an agent wrote exists somewhere until its issue closes.

    def _work_exists(self):
        """A clone that is still there has it in its files or its commits, so clones come first."""
        wanted = [
            path.name
            for number, path in self._written
            if self._repo.issues[number].state == "OPEN" and not path.parent.exists()
        ]
        found = set()
        for desk in self._desks if wanted else ():
            found.update(name for _, _, names in os.walk(desk.state / "runs") for name in names)
        for folder in (self._team.bare, *(desk.project for desk in self._desks)) if wanted else ():
            found.update(self._team.git(*_EVERY_FILE, cwd=folder).split())
        for name in wanted:
            require(name in found, f"{name}, which an agent wrote, exists nowhere")
        self.reached["files that were found again"] += len(wanted)


def _is_held_up(issue):
    """Whether a person has to act on another issue of its stack first."""

    def needs_a_person(other):
        pulls = pulls_of(other)
        is_given_up = other.state != "OPEN" and pulls and pulls[-1].state != "MERGED"
        is_draft = any(pull.draft and pull.state == "OPEN" for pull in pulls)
        return is_given_up or is_draft or (other.state == "OPEN" and visibly_waits(other))

    return any(map(needs_a_person, stack_of(issue)[1:]))
