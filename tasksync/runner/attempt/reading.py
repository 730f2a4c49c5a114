"""What a job reads for its agent, who has no token: long texts, pictures and other issues."""

import os
import shutil

from tasksync.errors import TasksyncError
from tasksync.git import commits
from tasksync.git.command import Git
from tasksync.github.model import Issue
from tasksync.plan import stacks
from tasksync.plan.model import Item
from tasksync.plan.request import SyncRequest
from tasksync.runner import survey
from tasksync.runner.attempt import prompt
from tasksync.runner.attempt.channel import Shown
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.issue import patiently
from tasksync.sync import briefing, pictures
from tasksync.sync.briefing import Briefing
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming

_MOST_SHOWN = 50  # in one job, since each costs a few requests


def own_issue(a: Attempt) -> Shown:
    return patiently(lambda: _shown(a, a.item, a.briefing()))


def answer_requests(a: Attempt) -> None:
    """Called all through a turn, since the agent's `tasksync show` waits for the answer."""
    for number in a.channel.wanted():
        found: Shown | str
        try:
            if a.count("shown") > _MOST_SHOWN:
                found = f"A job can show {_MOST_SHOWN} issues. Go on with what you have read."
            elif number == a.number:
                found = _shown(a, a.item, a.briefing())
            else:
                found = _other_issue(a, number)
        except TasksyncError as error:
            a.space.log(f"#{number} could not be read for the agent: {error}")
            found = f"The run could not read #{number} from GitHub. Try again, or go on without it."
        a.channel.hand_over(number, found)


def diff(git: Git, fork: str, head: str) -> str:
    options = ("-p", "--stat", "-M", "--no-ext-diff", "--no-textconv")
    patch = git.read("diff-tree", *options, fork, head).decode(errors="replace")
    return prompt.in_pieces(patch, "diff")


def _other_issue(a: Attempt, number: int) -> Shown | str:
    place, store = a.run.place, a.run.store
    with Fetcher(place.binding, SyncRequest(dry=True), a.issue.surveyed.backlog) as fetcher:
        fetcher.look_up([number], open_prs=True)
        item, backlog = survey.items_of(fetcher, place, {}, "needed").get(number), fetcher.backlog
    if item is None:
        return f"#{number} is no issue with the label {incoming.quoted(a.settings.label)}."
    shown = _shown(a, item, briefing.read(item, place.binding, None, reader=a.issue.reader))
    # Nobody vouches for the text of any other pull request.
    if pull := stacks.run_pulls(backlog).get(number):
        tips = survey.tips_for(store, backlog)
        head, base = tips.get(pull.branch, ""), tips.get(pull.base, "")
        if fork := head and base and commits.merge_base(store.git, head, base):
            return shown._replace(pull=pull.number, diff=diff(store.git, fork, head))
    return shown


def _shown(a: Attempt, item: Item, told: Briefing) -> Shown:
    whole = item.issue._replace(body=a.issue.reader.whole_body(item.issue))
    rest = prompt.in_pieces(whole.body[incoming.MAX_BODY :], whole.url)
    return Shown(item, told, rest, _pictures(a, whole, told))


def _pictures(a: Attempt, issue: Issue, told: Briefing) -> pictures.Pictures:
    """They are copied to the one folder outside its clone that the agent may read."""
    found = pictures.fetch(issue, told, a.run.place.binding, a.issue.reader)
    copies = {}
    for address, path in found.paths.items():
        copies[address] = f"{a.space.output_folder}/{os.path.basename(path)}"
        shutil.copyfile(path, copies[address])
    return pictures.Pictures(copies, found.left_out)
