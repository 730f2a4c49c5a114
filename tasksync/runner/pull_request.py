"""The pull request for a pushed branch. It is opened once, however often this is tried."""

from tasksync.errors import Refused
from tasksync.github import pulls
from tasksync.github.model import Backlog, Issue
from tasksync.lists import log
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest
from tasksync.proof import receipt
from tasksync.runner.holding import Notes
from tasksync.sync.fetch import Fetcher
from tasksync.text import outgoing


def title_of(issue: Issue) -> str:
    """It becomes a commit's subject, where "fixes #9" would close another issue."""
    return outgoing.closing_nothing(outgoing.unmentioned(issue.title))[:250]


def body_of(number: int, commits: list[str], verify: str) -> str:
    facts = receipt.Facts(
        commits=commits,
        passed=[outgoing.command_line(verify.split())] if verify else [],
        no_check="No check is set (`verify`), so none was run.",
    )
    heading = "Made by Claude Code under `tasksync run`. What tasksync saw:"
    return f"Fixes #{number}\n\n{receipt.receipt(heading, facts)}"


def open_once(
    tasks: TaskList, backlog: Backlog, issue: Issue, notes: Notes, *, may_exist: bool
) -> tuple[pulls.Opened, str]:
    """Also returns why auto-merge could not be turned on, if so."""
    binding = tasks.binding
    with Fetcher(binding, SyncRequest()) as github:
        client = github.reader.client
        pr = pulls.of_branch(client, binding.repo, notes.branch) if may_exist else None
        if pr is None:
            pr = pulls.create(client, backlog, notes.branch, title_of(issue), notes.body)
            log.write(binding.repo, log.Logged(tasks.id, issue.number, "pull_request", pr.url))
        try:
            if binding.settings.run.auto_merge and pr.state == "OPEN":
                pulls.enable_auto_merge(client, pr)
        except Refused as refusal:
            return pr, str(refusal)
    return pr, ""
