"""What tasksync knows of a repository. All text here has been cleaned, so it is safe to store."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple


class Link(NamedTuple):
    """The far end of a blocker or parent edge."""

    number: int
    open: bool = True
    elsewhere: str = ""  # its repository, if that is another one

    @property
    def name(self) -> str:
        return f"{self.elsewhere}#{self.number}" if self.number else "an unreadable issue"


UNREADABLE = Link(0, elsewhere="unreadable")


class Added(NamedTuple):
    """The last time that a label was put on an issue."""

    event: str = "none"
    at: float = 0
    by: str = ""


class Question(NamedTuple):
    """The last question that tasksync posted on an issue, if any."""

    by: str = ""
    answered_at: float = 0  # of a maintainer's latest comment since


class Issue(NamedTuple):
    number: int
    id: str = ""
    url: str = ""
    title: str = ""
    body: str = ""
    body_sha: str = ""
    author: str = ""
    open: bool = True
    state_reason: str = ""
    reopened: str = ""  # the id of its latest ReopenedEvent
    labels: tuple[str, ...] = ()  # without the progress label
    assignees: tuple[str, ...] = ()
    milestone: str = ""
    comments: int = 0
    blockers: tuple[Link, ...] = ()
    parent: Link | None = None
    open_pulls: tuple[str, ...] = ()  # URLs of the pull requests that will close it
    merged_pulls: tuple[str, ...] = ()
    prs_hidden: bool = False  # the token may not read them, so there may be some
    in_progress: bool = False
    progress_event: str = "none"  # the id of the event that last added the progress label
    progress_by: str = ""
    progress_at: float = 0
    updated_at: float = 0
    suspect: str = ""  # why the label does not vouch for the text
    had_hidden_text: bool = False
    closed_pulls: tuple[str, ...] = ()
    children: tuple[Link, ...] = ()  # its open sub-issues, in any repository
    sub_issues: int = 0  # open and closed
    priority: str = ""  # the issue field of that name
    milestone_due: float = 0
    milestone_number: int = 0
    added: Mapping[str, Added] = {}  # by lower-case name, for the other labels
    question: Question | None = None  # None until its comments have been read
    label_off_at: float = 0  # since when this machine knows that the progress label is off
    edited_by: str = ""  # who last changed its title or its body
    edited_at: float = 0
    reopened_at: float = 0

    def has(self, label: str) -> bool:
        return label.lower() in map(str.lower, self.labels)

    def last_added(self, label: str) -> "Added":
        return self.added.get(label.lower(), Added())


class Merge(NamedTuple):
    """A pull request that was merged into the base branch, and says that it closes an issue."""

    pr: int
    at: float


class LooseEnds(NamedTuple):
    """What no listing of open issues shows. It is never stored."""

    closed: Mapping[int, tuple[str, ...]] = {}  # with the progress and waiting labels that each has
    merges: Mapping[int, Merge] = {}  # the latest for each issue that one names


class Feedback(NamedTuple):
    """Something that a pull request's author has to act on."""

    key: str  # the same feedback always has the same key
    what: str
    at: float
    is_review: bool = False  # words, which stand until they are answered; else a fact of the head
    by_person: bool = False  # not a check, a conflict or a trusted bot
    thread: str = ""  # the id of the inline thread that it is in


class PullRequest(NamedTuple):
    number: int
    url: str = ""
    state: str = "OPEN"
    id: str = ""
    base: str = ""
    branch: str = ""
    head: str = ""
    from_fork: bool = False
    author: str = ""
    closes: tuple[int, ...] = ()  # the issues that its body has a closing keyword for
    feedback: tuple[Feedback, ...] = ()
    read_at: float = 0
    feedback_at: float = 0  # when that was last read, or seen to be unchanged
    part_of: tuple[int, ...] = ()  # the issues that its body says it is only a part of
    draft: bool = False
    updated_at: float = 0
    queued: bool = False  # it is in the merge queue, so nothing may touch it
    # These are read with the feedback, so only for a pull request that is watched.
    checks_hidden: bool = False  # the token may not read its check runs
    signs: str = ""  # a digest that differs whenever the feedback may; "" if it has to be read


def failing_check(commit: str, at: float = 0) -> Feedback:
    return Feedback(f"checks-{commit}", "a check fails", at)


def merge_conflict(commit: str, at: float = 0) -> Feedback:
    return Feedback(f"conflict-{commit}", "there is a merge conflict", at)


def pr_number(url: str) -> int:
    """0 if the token could not see the pull request."""
    last = url.rpartition("/")[2]
    return int(last) if last.isdecimal() else 0


def pr_name(url: str) -> str:
    return f"pull request #{pr_number(url)}" if pr_number(url) else url


class Label(NamedTuple):
    id: str
    name: str


MOST_OPEN_PRS = 1_000  # that a listing reads
MAY_PUSH = ("WRITE", "MAINTAIN", "ADMIN")


class Backlog(NamedTuple):
    """The labelled issues of one repository: all open ones, and those that closed lately."""

    name: str  # as GitHub spells it now; a renamed repository still answers to its old name
    id: str = ""
    label: Label | None = None
    progress_label: Label | None = None
    viewer: str = ""
    viewer_id: str = ""
    permission: str = ""  # empty for app and Actions tokens, whose rights show only by trying
    archived: bool = False
    default_branch: str = ""
    highest: int = 0
    lacks: tuple[str, ...] = ()  # fields that this server is too old to have
    issues: Mapping[int, Issue] = {}
    gone: Mapping[int, str] = {}  # why an issue that was looked up is not ours to touch
    prs: Mapping[int, PullRequest] = {}  # the open ones, and others that a list waits for
    # By `Link.name`, the outlines of parents that are unlabelled or elsewhere. They have no text.
    parents: Mapping[str, Issue] = {}
    other_labels: Mapping[str, Label] = {}  # by lower-case name, those that were looked for
    maintainers: Mapping[str, bool] = {}  # by lower-case login, as far as GitHub has said
    knows_everyone: bool = False  # `maintainers` has every collaborator
    label_ids: Mapping[str, str] = {}  # by name, as of the last listing that read all the labels
    milestones: tuple[str, ...] | None = None  # the titles of the open ones, if all were read
    has_issues: bool = True  # False if the repository has issues turned off
    unread_prs: int = 0  # open pull requests that are older than the last listing reached
    # How fresh it is. Times are this machine's, unless they say otherwise.
    filling: bool = False  # the first fill has not reached the last page
    next_page: str = ""  # where the first fill goes on
    total: int = 0  # open labelled issues on GitHub
    facts_at: float = 0  # when the rights and labels were read
    read_at: Mapping[int, float] = {}  # when each issue's read began, or a write to it ended
    unsure: tuple[int, ...] = ()  # `updatedAt` cannot show their next change, so read them again
    seen_until: float = 0  # on GitHub's clock: every earlier update is here
    clock_offset: float = 0  # how far GitHub's clock is ahead

    @property
    def read_only(self) -> bool:
        return self.archived or self.permission == "READ"

    @property
    def may_push(self) -> bool:
        """Creating a label takes the same right. An app's rights are unknown until it uses them."""
        return self.permission in ("", *MAY_PUSH)


MutationKind = Literal["create_label", "label", "assign", "comment", "close", "unlabel"]


class Mutation(NamedTuple):
    kind: MutationKind
    issue: int
    reason: str
    body: str = ""  # of a comment
    label: str = ""  # its name, if it is not the progress label
    progress_name: str = ""  # of the progress label, to create it
    close_reason: str = ""  # if it is not "completed"
    original: str = ""  # the id of the issue that this one duplicates
    pr: int = 0  # the issue's pull request, if the comment goes there
    thread: str = ""  # the inline thread of that pull request, if it goes there

    @property
    def key(self) -> tuple[str, int, str]:
        """Equal for two lists that ask for the same write."""
        issue = 0 if self.kind == "create_label" else self.issue
        return self.kind, issue, " ".join([*self.markers, self.label])

    @property
    def markers(self) -> list[str]:
        return re.findall(MARKER, self.body)


class WriteResult(NamedTuple):
    """What became of a mutation. An unknown one may have been applied."""

    mutation: Mutation
    outcome: Literal["done", "refused", "unknown"]
    detail: str = ""  # GitHub's words, or the id of what was created


class Comment(NamedTuple):
    url: str
    author: str
    at: float
    body: str
    by_maintainer: bool
    markers: tuple[str, ...]
    key: str  # as feedback
    id: str


class Thread(NamedTuple):
    path: str
    line: int | None
    comments: list[Comment]


class FailedCheck(NamedTuple):
    name: str
    details: str = ""  # its title, summary and annotations
    job: int = 0  # the Actions job whose log says more


class Review(NamedTuple):
    """All that is open on one pull request, for a reader. It is never stored."""

    number: int
    url: str
    requests: list[Comment]  # the reviews that ask for changes, and still stand
    threads: list[Thread]  # those with a comment that still stands
    failing_checks: list[FailedCheck]
    conflicts: bool
    asks: list[Comment]  # Comment reviews and what starts with /tasksync, if they still stand
    context: list[Comment]  # all else that was said, oldest first, less tasksync's own


def marker(key: str) -> str:
    """The unseen line by which a retry knows that its first try went through."""
    return f"<!-- tasksync:{key} -->"


# At the start of a line only: a reply that quotes one of our comments is not ours.
MARKER = r"(?m)^<!-- tasksync:([\w-]+) -->"
QUESTION = "question-"  # how a question's key begins
ANSWERED = "answered-"  # with a piece of feedback's key after it, the marker that answers it
DRAFT = "[Draft] "  # before a title, where the repository offers no drafts


def assume(backlog: Backlog, result: WriteResult, now: float) -> Backlog:
    """The backlog after a write that went through."""
    mutation = result.mutation
    kind, number, label = mutation.kind, mutation.issue, mutation.label
    if kind == "create_label" and label:
        made = {label.lower(): Label(result.detail, label)}
        return backlog._replace(other_labels={**backlog.other_labels, **made})
    if kind == "create_label":
        progress = Label(result.detail, mutation.progress_name)
        return backlog._replace(progress_label=progress, facts_at=now)
    if mutation.pr:
        return _with_answers(backlog, mutation, now)
    if (issue := backlog.issues.get(number)) is None:
        return backlog
    changed = {}
    if kind in ("label", "unlabel") and label:
        issue = _with_label(
            issue, label, kind == "label", backlog.viewer, now + backlog.clock_offset
        )
    elif kind == "label":
        # The event's real id comes with the next read. Until then it only has to differ.
        event = f"after-{issue.progress_event}"
        issue = issue._replace(in_progress=True, progress_event=event, progress_by=backlog.viewer)
    elif kind == "unlabel":
        issue = issue._replace(in_progress=False, label_off_at=now)
    elif kind == "assign":
        issue = issue._replace(assignees=(*issue.assignees, backlog.viewer))
    elif kind == "comment":
        asks = any(key.startswith(QUESTION) for key in mutation.markers)
        question = Question(backlog.viewer) if asks else issue.question
        issue = issue._replace(comments=issue.comments + 1, question=question)
    elif kind == "close":
        issue = issue._replace(open=False, state_reason=mutation.close_reason or "completed")
        if issue.parent and (parent := backlog.issues.get(issue.parent.number)):
            others = tuple(child for child in parent.children if child != Link(number))
            changed[parent.number] = parent._replace(children=others)
        if mutation.original:
            changed |= _waiting_for_original(backlog, number, mutation.original)
    changed[number] = issue
    return backlog._replace(
        issues={**backlog.issues, **changed},
        read_at={**backlog.read_at, **dict.fromkeys(changed, now)},
        unsure=tuple(sorted({*backlog.unsure, *changed})),
    )


def _with_answers(backlog: Backlog, comment: Mutation, now: float) -> Backlog:
    if (pr := backlog.prs.get(comment.pr)) is None:
        return backlog
    left = tuple(asked for asked in pr.feedback if ANSWERED + asked.key not in comment.markers)
    answered = pr._replace(feedback=left, feedback_at=now, signs="")
    return backlog._replace(prs={**backlog.prs, pr.number: answered})


def _waiting_for_original(backlog: Backlog, duplicate: int, original_id: str) -> dict[int, Issue]:
    """What a duplicate blocked, now blocked by its original. The next read shows the same."""
    issues = backlog.issues.values()
    return {
        blocked.number: blocked._replace(blockers=(*blocked.blockers, Link(original.number)))
        for original in issues
        if original.id == original_id and original.open
        for blocked in issues
        if Link(duplicate) in blocked.blockers and blocked is not original
    }


def _with_label(issue: Issue, name: str, present: bool, by: str, now: float) -> Issue:
    others = [label for label in issue.labels if label.lower() != name.lower()]
    if not present:
        return issue._replace(labels=tuple(others))
    added = Added(f"after-{issue.last_added(name).event}", int(now), by)
    labels = tuple(sorted([*others, name]))
    return issue._replace(labels=labels, added={**issue.added, name.lower(): added})
