"""What tasksync stores about a list. A field may be added with a default, and never renamed."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tasksync.claude.process import Process
from tasksync.claude.store import Listing
from tasksync.claude.task import Status
from tasksync.git.model import Start, Work
from tasksync.github.repo import Repo
from tasksync.settings import Settings


class Record(NamedTuple):
    """One issue as the list last knew it. Comparing with this shows which side moved."""

    task: str  # the id of its main task
    known: bool = False  # False if rebuilt from a task or an entry, so there is nothing to compare
    tracked: bool = True
    title: str = ""
    body_sha: str = ""
    open: bool = True
    reopened: str = ""
    labels: tuple[str, ...] = ()
    taken_by: tuple[str, ...] = ()
    blocked: bool = False
    comments: int = 0
    suspect: str = ""
    status: Status = "pending"  # of the work as a whole, steps included
    description: str = ""
    edited_at: float = 0  # of the last journalled edit that `description` includes
    edges: tuple[str, ...] = ()  # ids of the tasks that a pull has linked this one to
    touched: bool = False
    labelled: bool = False  # this list set the progress label
    closed_at: float = 0  # when this list closed the issue
    came_back: bool = False  # it was finished here once, so it does not make room for another
    not_free: str = ""  # the code of what kept it from being ready, blockers aside
    pr: str = ""  # the pull request that an earlier completion was left to
    feedback: tuple[str, ...] = ()  # the keys of the review feedback that the model was told
    dismissed: str = ""  # what the issue looked like when the model deleted its task


class Snapshot(NamedTuple):
    records: Mapping[int, Record] = {}
    said: tuple[str, ...] = ()  # lasting conditions that were already told
    closes: Mapping[int, float] = {}  # when this list last closed each issue, for `max_closes`
    shared: Mapping[int, str] = {}  # since the list was shelved: the file that has each record


# What the list did, and then the labels that follow from that.
EntryKind = Literal[
    "started", "released", "completed", "deleted", "edited", "asked",
    "label", "unlabel", "wait", "unwait", "receipt", "reworked", "answered",
]  # fmt: skip


ANY_SESSION = "*"  # as a proof's session: whichever stops next on the list


class Known(NamedTuple):
    """An issue as the model had been told of it."""

    comments: int = 0
    title: str = ""
    body_sha: str = ""


class Proof(NamedTuple):
    """What a completion knows of its work and its checks. It is stored, so all processes agree."""

    captured: bool = False  # git has been asked
    start: Start | None = None
    work: Work | None = None  # None outside a repository, and if it is `unknown`
    needs_check: bool = False  # code has changed, and no check is known to have passed since
    passed: tuple[str, ...] = ()  # the checks that passed on the final tree
    failing: tuple[str, ...] = ()  # the tools whose last run failed
    before_prose: tuple[str, ...] = ()  # those of `passed` after which prose alone has changed
    failed_verify: tuple[str, ...] = ()  # those of `failing` that `tasksync verify` recorded
    checks_seen: float = -1  # differs once the log of checks does
    enforce: bool = False
    verify: str = ""  # the setting; once it is set, only it is proof
    session: str = ""  # whose Stop decides on a completion that has no check
    process: Process = Process()
    excused: bool = False  # that Stop has let it go
    forced: bool = False
    unknown: str = ""  # why git could not tell what the work is
    earlier: tuple[Work, ...] = ()  # the issue's other work on this machine
    nearby: Work | None = None  # the list's work, where the issue seems to have none
    knew: Known | None = None  # None if the task was never started

    @property
    def works(self) -> tuple[Work, ...]:
        return (*self.earlier, self.work) if self.work else self.earlier

    @property
    def commits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(oid for work in self.works for oid in work.commits))


class Entry(NamedTuple):
    """One thing the list did, or still owes GitHub. It can be pushed with no other state."""

    kind: EntryKind
    repo: str
    issue: int
    at: float
    reopened: str = ""  # completed, edited: the latest reopening that the list knew of
    folder: str = ""  # completed: where the work was done
    held: str = ""  # completed: the code of the hold that it waits on
    why: str = ""  # completed: that hold in words
    pull: str = ""  # completed: the pull request that it was left to
    text: str = ""  # edited: what was added; asked, receipt: the comment
    heading: str = ""  # asked: tasksync's own words above the question
    description: str = ""  # edited: the whole, which the next edit is compared with
    body_sha: str = ""  # edited: the body that it was an edit of
    proof: Proof | None = None  # completed
    reason: str = ""  # completed: "not_planned" or "duplicate", if the work was not done
    duplicate_of: int = 0
    feedback: tuple[str, ...] = ()  # completed: the keys of the review feedback that it answers
    thread: str = ""  # answered: the inline thread of `pull` that it goes to
    key: str = ""  # answered: what its comment is known by
    sent: str = ""  # set before a mutation goes out, to the id of its label's last event

    @property
    def name(self) -> str:
        return f"{self.at:.6f}-{self.issue}-{self.kind}.json"


class Line(NamedTuple):
    """A message for the model (a whisper) or for the user (a notice, shown once per topic)."""

    topic: str
    text: str
    issue: int = 0
    for_user: bool = False


class Local(NamedTuple):
    """The local side of one list."""

    snapshot: Snapshot = Snapshot()
    listing: Listing = Listing()
    journal: tuple[Entry, ...] = ()


class ListBinding(NamedTuple):
    """What a list mirrors and who uses it. The repository stays, whatever `cd` does."""

    repo: Repo
    folder: str
    root: str = ""
    settings: Settings = Settings()
    variables: Mapping[str, str] = {}  # its session's TASKSYNC_*, for runs from elsewhere
    redirected: bool = False  # it was reached through GITHUB_GRAPHQL_URL
    process: Process = Process()
    ended: bool = False
    team: bool = False
    storeless: bool = False  # Claude Code's task files are turned off
    repo_id: str = ""  # GitHub's, which a rename keeps
    main_root: str = ""  # the main checkout, if `root` is a linked worktree
    checkout_settings: str = ""  # the repository's file, for when the folder is gone

    def is_over(self) -> bool:
        return self.ended or self.process.is_gone()

    def is_orphaned(self) -> bool:
        """Whether no session is known that would push this list's work."""
        return not self.process.pid or self.is_over()

    def shares_tracker(self, other: "ListBinding") -> bool:
        return (self.repo.key, self.redirected) == (other.repo.key, other.redirected)
