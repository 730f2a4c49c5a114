"""What `--json` prints. Fields may be added, and are never renamed or removed (docs/json.md)."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Action(Result):
    kind: str
    issue: int
    task: str | None
    reason: str
    outcome: Literal["planned", "done", "refused", "unknown"]


class ListSync(Result):
    list_id: str | None = Field(serialization_alias="list")
    repo: str
    new: bool = False
    actions: list[Action] = []
    whispers: list[str] = []
    notices: list[str] = []
    error: str | None = None


class Sync(Result):
    dry_run: bool
    drift: bool
    lists: list[ListSync]


class Whisper(Result):
    text: str


class Attachment(Result):
    list_id: str = Field(serialization_alias="list")
    repo: str
    store: str
    carried: int


class IssueRow(Result):
    number: int
    title: str
    url: str
    state: Literal["in_progress", "ready", "blocked", "done", "left_out", "closed"]
    task: str | None
    waits_for: list[int]
    waits_elsewhere: list[str] = []
    note: str
    reason: str | None
    remedy: str | None
    priority: str | None
    labels: list[str]
    assignees: list[str]
    comment_count: int
    caution: str | None
    run_note: str | None = None  # why `tasksync run` leaves it alone, if its state does not say
    run_reason: str | None = None


class Issues(Result):
    repo: str
    label: str
    filters: list[str]
    issues: list[IssueRow]


class Comment(Result):
    author: str
    at: str
    text: str


class Step(Result):
    id: str
    subject: str
    status: str


class Thread(Result):
    file: str
    line: int | None
    comments: list[Comment]


class PullRequest(Result):
    number: int
    url: str
    changes_requested: list[Comment]
    threads: list[Thread]
    failing_checks: str | None
    conflicts: bool
    withheld: int
    asks: list[Comment]
    context: list[Comment]
    rejected: bool = False


class Attempt(Result):
    at: str
    host: str
    outcome: str
    cost: float
    seconds: float
    failure: str | None
    last_words: str | None
    work: str | None
    branch: str | None = None  # This and the rest are known only on the machine that made it.
    files: str | None = None
    log: str | None = None
    resume: str | None = None


class Picture(Result):
    url: str  # as the text has it
    path: str


class IssueDetail(IssueRow):
    description: str
    steps: list[Step]
    comments: list[Comment]
    comments_withheld: int
    comments_omitted: int
    comments_command: str | None  # prints those too
    pull_requests: list[PullRequest]
    pictures: list[Picture] = []
    pictures_left_out: str | None = None
    attempts: list[Attempt] = []
    attempts_omitted: int = 0
    attempts_error: str | None = None


class StackLevel(Result):
    issue: int
    pull_request: int | None


class Graph(Issues):
    cycles: list[list[int]]
    stacks: list[list[StackLevel]]  # each from the bottom


class LogEntry(Result):
    at: str
    list_id: str = Field(serialization_alias="list")
    issue: int | None
    action: str
    reason: str
    outcome: str
    text: str


class Log(Result):
    repo: str
    entries: list[LogEntry]


class Finding(Result):
    level: Literal["error", "warning"]
    code: str
    message: str
    issue: int | None
    file: str | None


class Check(Result):
    repo: str
    ok: bool
    open_issues: int
    findings: list[Finding]


class TaskChange(Result):
    issue: int
    task: str
    status: str
    main: bool = True
    notes: list[str] = []


class Start(TaskChange):
    branch: str | None = None
    last_words: str | None = None


class Draft(Result):
    task: str
    title: str
    body: str
    parent: int | None
    blocks: list[int]
    blocked_by: list[int]
    issue: int | None = None
    blocked_by_tasks: list[str] = []


class Drafts(Draft):
    tasks: list[Draft]


class Publication(TaskChange):
    tasks: list[TaskChange]


class Verification(Result):
    command: str
    passed: bool
    exit_code: int
    tree: str | None


class Working(Result):
    issue: int
    title: str
    since: str | None


class Unpushed(Result):
    issue: int
    kind: str
    reason: str | None = None
    duplicate_of: int | None = None


class Held(Result):
    issue: int
    title: str
    code: str
    reason: str
    remedy: str


class ListStatus(Result):
    list_id: str = Field(serialization_alias="list")
    repo: str
    folder: str
    live: bool
    working: list[Working] = []
    unpushed: list[Unpushed] = []
    sent_when: str
    publishing: list[str] = []
    holds: list[Held] = []
    notices: list[str] = []


class Lease(Result):
    issue: int
    holder: str | None
    live: bool
    expires: str | None
    attempts: int


class RunIssue(Result):
    issue: int
    title: str
    url: str
    outcome: str
    detail: str
    pull_request: str | None
    branch: str | None
    cost: float
    seconds: float


class Run(Result):
    repo: str
    dry_run: bool
    issues: list[RunIssue]
    cost: float
    stopped: str | None


class PastIssue(RunIssue):
    at: str
    warned: bool
    needs_person: bool = False


class PastRun(Result):
    repo: str
    state: Literal["running", "ended", "stopped", "killed"]
    began: str
    ended: str | None
    stopped: str | None
    cost: float
    issues: list[PastIssue]


class RunPull(Result):
    issue: int
    title: str
    url: str
    state: str
    detail: str


class LeftAlone(Result):
    issue: int
    reason: str
    note: str


class KeptFiles(Result):
    issue: int
    folder: str


class Status(Result):
    lists: list[ListStatus]
    leases: list[Lease] = []
    leases_error: str | None = None
    runs: list[PastRun] = []
    pull_requests: list[RunPull] = []
    pull_requests_at: str | None = None
    pull_requests_error: str | None = None
    left_alone: list[LeftAlone] = []
    kept_files: list[KeptFiles] = []


class Expansion(Result):
    issue: int
    steps: list[Step]


class FileChange(Result):
    path: str
    action: Literal["write", "remove"]


class Setup(Result):
    scope: str
    dry_run: bool
    changes: list[FileChange]
    notes: list[str]


class Probe(Result):
    name: str
    status: Literal["pass", "fail", "note"]
    detail: str
    remedy: str = ""


class Labels(Result):
    repo: str
    label: str
    created: list[str]
    settings: str  # a .tasksync.toml that fits the project
    written: bool
    rehearsal: Probe | None = None  # of the settings that were written


class Diagnosis(Result):
    ok: bool
    checks: list[Probe]


class Release(Result):
    release: str
    sessions: int
    share: float
    attempted_share: float


class Report(Result):
    blocks: dict[str, int]
    unproven: int
    demands: int
    followed: int
    ignored: int = 0
    follow_rate: float
    neglect_blocks: int
    nudges: int
    refusals: int
    refusals_mean: float
    refusals_worst: int
    refusals_skipped: int
    blind_spots: list[str]
    releases: list[Release]


class Baseline(Result):
    calls: int
    work: int
    share: float
    attempted_share: float = Field(serialization_alias="attemptedShare")
    would_nudge: int = Field(serialization_alias="wouldNudge")
    would_block: int = Field(serialization_alias="wouldBlock")


class Skip(Result):
    minutes: int
