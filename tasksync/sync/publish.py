"""What a command creates on GitHub at once, outside the journal: the labels, and new issues.

Publishing goes in four steps: make each issue without the label, make the edges, add the label,
and link the tasks. So no issue is ready before its edges exist. Each step does only what a read
shows to be missing, so after a failure or a kill the same command finishes the job.
"""

import re
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.task import PUBLISH_KEY, Task, without_prefix
from tasksync.errors import Refused, Unreachable, UsageError
from tasksync.github import writes
from tasksync.github.model import Backlog, Issue, Label, Link, marker
from tasksync.lists import log
from tasksync.lists.model import ListBinding
from tasksync.lists.task_list import TaskList
from tasksync.plan.publication import Edges, Node, Publication, publication
from tasksync.plan.request import SyncRequest
from tasksync.sync import edits, engine
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming, outgoing, screen

_CLOCK_SKEW = 86_400
_FENCE = r"</?untrusted-[0-9a-f]{16}"


def create_labels(binding: ListBinding) -> list[str]:
    """Returns the names of those that were missing."""
    settings = binding.settings
    with Fetcher(binding, SyncRequest()) as github:
        github.refresh("changes")
        backlog = github.backlog
        wanted = (
            (backlog.label, settings.label, writes.LABEL_LOOK),
            (backlog.progress_label, settings.progress_label, writes.PROGRESS_LOOK),
        )
        missing = {name: look for present, name, look in wanted if not present}
        for name, look in missing.items():
            writes.create_label(github.reader.client, backlog, name, look)
            log.write(binding.repo, log.Logged("", 0, "create_label", f"`init` made {name}"))
        if missing:
            github.refresh("changes")  # so that hooks learn at once that the repository opted in
    return list(missing)


class Published(NamedTuple):
    plan: Publication
    issues: Mapping[str, Issue]  # by task id
    steps: frozenset[str]  # the tasks that became steps, since the issue's own had been touched


def publish(tasks: TaskList, task_ids: Sequence[str], edges: Edges) -> Published:
    """Make issues of the tasks, or find those that an earlier try made, and tie them in."""
    # Two tries at once would both find no issue. This holds up nothing else.
    turn = f"{paths.repo_dir(*tasks.binding.repo)}/writing/publish-{tasks.id}"
    with files.locked(turn, 60):
        with Fetcher(tasks.binding, SyncRequest()) as github:
            plan = _checked_plan(tasks, task_ids, edges, github)
            try:
                numbers = plan.numbers(_find_or_create(tasks, plan.new_tasks, github))
                tie_in(tasks, plan, numbers, github)
            except (Refused, Unreachable) as failure:
                raise type(failure)(
                    f"{failure} Publishing is unfinished, and a new issue gets its label last. "
                    "The same command finishes it, and makes no issue twice."
                ) from None
        return _link(tasks, plan, numbers)


def preview(tasks: TaskList, task_ids: Sequence[str], edges: Edges) -> Publication:
    """What `publish` would do, or its refusal."""
    with Fetcher(tasks.binding, SyncRequest(dry=True)) as github:
        return _checked_plan(tasks, task_ids, edges, github)


def issue_text(task: Task) -> tuple[str, str]:
    """The title and the body that are posted for a task."""
    text = f"{task.subject}\n{task.description}"
    if screen.holds_secret(text):
        raise Refused(f"Task {task.id} seems to hold a secret. Remove that, then publish it.")
    title = incoming.line(without_prefix(task.subject), 256)
    if not title:
        raise UsageError(f"Task {task.id} has no subject. Give it one.")
    # A step that `expand` made has its issue's fence, which is for a model and not for GitHub.
    if re.search(rf'{_FENCE} [^>\n]* warning="', task.description):
        raise Refused(
            f"Task {task.id} has text that no maintainer has vouched for, and a new issue would "
            "vouch for it. Write its description anew."
        )
    body = re.sub(rf"{_FENCE}[^>\n]*>\n?", "", task.description).rstrip()
    return outgoing.unmentioned(title), outgoing.harmless(body)


def _checked_plan(
    tasks: TaskList, task_ids: Sequence[str], edges: Edges, github: Fetcher
) -> Publication:
    """Whatever can be refused is refused here, before the first issue is made."""
    binding = tasks.binding
    if not binding.settings.push:
        raise Refused("The setting `push` is off, so nothing is written to GitHub. Turn it on.")
    local = edits.with_tasks(tasks, task_ids)
    github.refresh("changes")
    plan = publication(task_ids, edges, local, binding.repo, github.backlog)
    github.look_up(plan.known_issues)
    named = {number for numbers in edges for number in numbers} | set(plan.old_tasks.values())
    for number in sorted(named - set(github.backlog.issues)):
        raise UsageError(
            f"#{number} is not an issue of {binding.repo.name} with the label "
            f"{incoming.quoted(binding.settings.label)}, so nothing was published. Check the "
            "number, or label it on GitHub."
        )
    # The read may have shown that a neighbour has lost the label, so the plan is made again.
    plan = publication(task_ids, edges, local, binding.repo, github.backlog)
    check(plan, github.backlog, binding)
    return plan


def check(plan: Publication, backlog: Backlog, binding: ListBinding) -> None:
    plan.check(backlog)
    for task in plan.new_tasks:
        issue_text(task)
    if backlog.label is None:
        label = incoming.quoted(binding.settings.label)
        raise Refused(f"There is no label {label}. Run `tasksync init`.")
    if backlog.read_only:  # GitHub would make the issue, and then refuse the label
        raise Refused(f"You may not label issues in {backlog.name}. Ask for triage rights.")


def _find_or_create(tasks: TaskList, new_tasks: Sequence[Task], github: Fetcher) -> dict[str, int]:
    # Each key is in its task before the first request leaves, so that a retry can look for its
    # issue, and so that `status` can name all the tasks of a publication that broke off.
    keys = {task.id: _key_of(tasks, task, github.backlog) for task in new_tasks}
    return {
        task.id: find_or_create(tasks, task, keys[task.id], github, PUBLISH_KEY in task.metadata)
        for task in new_tasks
    }


def find_or_create(tasks: TaskList, task: Task, key: str, github: Fetcher, may_exist: bool) -> int:
    """The task's issue, still without the label. `key` ends with the time of the first try."""
    number, repo = _made_earlier(key, github) if may_exist else None, tasks.binding.repo
    if number is None:
        github.before_writing()
        title, body = issue_text(task)
        body = f"{body}\n\n{marker(key)}"
        number = writes.create_issue(github.reader.client, github.backlog, title, body)
    if not any((entry.action, entry.issue) == ("publish", number) for entry in log.read(repo)):
        log.write(repo, log.Logged(tasks.id, number, "publish", f"task {task.id}"))
    return number


def tie_in(
    tasks: TaskList,
    plan: Publication,
    numbers: Mapping[Node, int],
    github: Fetcher,
    also: Label | None = None,
) -> None:
    """Make the edges, and then give each new issue the label, and `also` that one."""
    issues = _read(tasks, numbers, github)
    _add_edges(tasks, plan, issues, github)
    for issue in (issues[task.id] for task in plan.new_tasks):
        for label in filter(None, (also, github.backlog.label)):
            if not issue.has(label.name):
                writes.add_label(github.reader.client, github.backlog._replace(label=label), issue)


def _key_of(tasks: TaskList, task: Task, backlog: Backlog) -> str:
    now = int(time.time() + backlog.clock_offset)
    key = str(task.metadata.get(PUBLISH_KEY) or f"task-{uuid.uuid4().hex}-{now}")
    tasks.state.store.update(
        task.id, lambda stored: stored._replace(metadata={**stored.metadata, PUBLISH_KEY: key})
    )
    return key


def _made_earlier(key: str, github: Fetcher) -> int | None:
    sent_at, backlog = key.rpartition("-")[2], github.backlog
    since = int(sent_at) - _CLOCK_SKEW if sent_at.isdecimal() else 0
    author = backlog.viewer if backlog.permission else ""  # an app's login is no filter
    return github.reader.published_as(key, author, since)


def _read(tasks: TaskList, numbers: Mapping[Node, int], github: Fetcher) -> dict[Node, Issue]:
    """Each issue as it is now. Only one that never had the label may be without it."""
    found, label = github.reader.without_text(set(numbers.values())), tasks.binding.settings.label
    for node, number in numbers.items():
        if (issue := found.get(number)) is None:
            raise Unreachable(f"GitHub does not show #{number} yet.")
        is_new = isinstance(node, str) and label.lower() not in issue.added
        if not (is_new or issue.has(label)):
            raise Refused(f"Someone took the label off #{number}. Label it again on GitHub.")
    return {node: found[number] for node, number in numbers.items()}


def _add_edges(
    tasks: TaskList, plan: Publication, issues: Mapping[Node, Issue], github: Fetcher
) -> None:
    def add(kind: str, issue: Issue, other: Issue, what: str) -> None:
        writes.add_edge(github.reader.client, kind, issue, other, what)
        log.write(tasks.binding.repo, log.Logged(tasks.id, issue.number, kind, f"to {what}"))

    for waiting, blocker in ((issues[first], issues[second]) for first, second in plan.waits):
        if f"#{blocker.number}" not in (link.name for link in waiting.blockers):
            what = f"make #{waiting.number} wait for #{blocker.number}"
            add("add_blocker", waiting, blocker, what)
    for child in (issues[node] for node in plan.nodes.values()):
        if plan.parent and (child.parent or Link(0)).name != f"#{plan.parent}":
            what = f"make #{child.number} a sub-issue of #{plan.parent}"
            add("add_sub_issue", issues[plan.parent], child, what)


def _link(tasks: TaskList, plan: Publication, numbers: Mapping[Node, int]) -> Published:
    # Edges do not move `updatedAt`, so each issue that may have gained one is read by number.
    new = frozenset(numbers[task.id] for task in plan.new_tasks)
    request = SyncRequest("needed", admit=new, look_up=frozenset(numbers.values()))
    items = engine.sync([tasks], request).runs[0].items
    issues, steps = {}, set()
    for task_id, node in plan.nodes.items():
        if (item := items.get(numbers[node])) is None:
            raise Unreachable(
                f"GitHub does not show the label on #{numbers[node]} yet. The same command "
                "finishes the job, and makes no issue twice."
            )
        if not item.issue.open and item.number in new:
            raise Refused(
                f"Task {task_id} became #{item.number}, which someone has closed since. Reopen it "
                "on GitHub, or run the command again without that task."
            )
        issues[task_id] = item.issue
        if item.number in new and not edits.link(tasks, item.issue, task_id):
            steps.add(task_id)
    return Published(plan, issues, frozenset(steps))
