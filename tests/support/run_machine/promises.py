"""The run's promises in docs/promises.md, judged from outside: by git, GitHub and the stand-ins."""

import itertools
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from tasksync.fake_github.tracker import MAINTAINER, VIEWER
from tests.support.machine.promises import PROGRESS, WAITING, require
from tests.support.run_machine.stand_ins import PLAIN_CHECK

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
    return [event for event in conversation.events("Comment") if event.by == login]


def visibly_waits(issue):
    """It has the label, and the last word is tasksync's."""
    comments = issue.events("Comment")
    return is_waiting(issue) and bool(comments) and comments[-1].by == VIEWER


def users_files(desk):
    names = (path.relative_to(desk.project) for path in desk.project.rglob("*") if path.is_file())
    return {str(n): (desk.project / n).read_bytes() for n in names if not _MAY_CHANGE.match(str(n))}


class Promises:
    def __init__(self, team, desks):
        self.reached, self.now = Counter(), itertools.count(1).__next__
        self._team, self._repo = team, team.repo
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
        self._news_at |= {issue.number: self.now() for issue in issues}

    def work_is_unwanted(self, issue):
        self._finished.pop(issue.number, None)
        self._checked.pop(issue.number, None)

    def rejected(self, issue, runs):
        self.work_is_unwanted(issue)
        self._in_vain |= {(run, issue.number) for run in runs if run.issue == issue.number}

    def wished(self, pull, words, id):
        self._wishes.append(Wish(pull, words, id))

    def reviewer_pushed(self, pull, name):
        self._reviewers_files.append((pull, name))
        self.reached["pushes of a reviewer"] += 1

    def turn_ends(self, run, is_finished):
        if is_finished and not run.is_overdue:
            self._finished[run.turn.issue] = run.turn.work

    def at_stop(self, run, runs):
        stop = run.stop
        if stop.kind == "agent":
            self._heard += Path(f"{run.line}.prompt").read_text()
            self.reached[f"turns: {run.turn.kind}"] += 1
            if not run.is_overdue:
                self._one_agent(run, runs)
                self._not_done_again(run)
        elif stop.kind == "checked" and stop.detail == "0 0" and not run.is_overdue:
            work = self._finished.get(run.issue)
            if work and (stop.folder / work).exists() and (run, run.issue) not in self._in_vain:
                self._checked[run.issue] = CheckedWork(work, run)
        comments = {comment.id for comment in self._comments()}
        self._late |= comments - self._posted if run.is_overdue else set()
        self._posted = comments

    def after_kill(self, has_all_ended):
        require(has_all_ended, "an agent or a check has outlived its run")

    def after_step(self):
        for issue in self._repo.issues.values():
            self._one_pull(issue)
        for pull in self._repo.pulls.values():
            self._passes_as_it_says(pull)
        self._nothing_twice()

    # 1. No issue has two agents at once, or two pull requests.

    def _one_agent(self, run, runs):
        number = run.turn.issue
        rivals = [other for other in runs if other is not run and not other.is_overdue]
        is_alone = all(not other.turn or other.turn.issue != number for other in rivals)
        require(is_alone, f"#{number} has two agents at once")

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
            ({PLAIN_CHECK}) && git diff --quiet"""
        with tempfile.TemporaryDirectory(dir=self._team.bare.parent) as clone:
            code = subprocess.call(["sh", "-c", script], cwd=clone)
        require(not code, f"pull request #{pull.number} says passed, and fails in a fresh clone")
        self._passing.add(commit)
        self.reached["checked heads"] += 1

    # 3. Checked work is never done again.

    def _not_done_again(self, run):
        """An agent may only add to it, and only for a conflict or what a person has done since."""
        number = run.turn.issue
        self._finished.pop(number, None)
        if not (checked := self._checked.pop(number, None)):
            return
        if (run.stop.folder / checked.work).exists():
            pulls = (pull for pull in pulls_of(self._repo.issues[number]) if pull.state == "OPEN")
            has_conflict = any(pull.mergeable == "CONFLICTING" for pull in pulls)
            has_news = has_conflict or self._news_at[number] > checked.run.began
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

    # 5. Each piece of feedback is answered once, or the issue visibly waits for a person.

    def _comments(self):
        conversations = [*self._repo.issues.values(), *self._repo.pulls.values()]
        return [said for where in conversations for said in said_by(VIEWER, where)]

    def _answers(self, wish):
        return [said for said in said_by(VIEWER, wish.pull) if f"-{wish.id} -->" in said.what]

    def _nothing_twice(self):
        for wish in self._wishes:
            answers = self._answers(wish)
            in_time = [answer for answer in answers if answer.id not in self._late]
            require(len(in_time) < 2, f"{wish.words} is answered twice")
            require(not answers or wish.words in self._heard, f"no agent has heard {wish.words}")
        texts = Counter(said.what for said in self._comments() if said.id not in self._late)
        require(max(texts.values(), default=0) < 2, "a comment is posted twice")

    def at_rest(self):
        for issue in self._repo.issues.values():
            require(PROGRESS not in issue.labels, f"#{issue.number} is left in progress")
            pulls = [pull for pull in pulls_of(issue) if pull.state == "OPEN"]
            if issue.state == "OPEN" and visibly_waits(issue):
                self.reached["issues that wait"] += 1
            elif issue.state == "OPEN":
                require(pulls, f"#{issue.number} has no pull request, and waits for nobody")
                self._is_up_to_date(pulls[0])
        for pull, name in self._reviewers_files:
            is_kept = self._team.git("ls-tree", pull.head, name)
            require(is_kept, f"a reviewer's commit on #{pull.number} is lost")
        self.reached["pull requests"] += len(self._repo.pulls)
        self.reached["answered wishes"] += sum(bool(self._answers(x)) for x in self._wishes)

    def _is_up_to_date(self, pull):
        for wish in self._wishes:
            require(wish.pull is not pull or self._answers(wish), f"{wish.words} is not answered")
        require(pull.mergeable == "MERGEABLE", f"pull request #{pull.number} is left in conflict")
        commit = re.search(r"The check passed on commit (\w+)", pull.body)[1]
        later = self._team.git("log", "--first-parent", "--format=%cn", f"{commit}..{pull.head}")
        is_current = set(later.split()) <= {"Reviewer", "Sandbox"}
        require(is_current, f"the body of #{pull.number} is about an earlier delivery")

    def never_at_rest(self):
        require(False, "the runs never come to rest")
