"""The settings, their defaults, and whose word counts for each. `config` reads and validates them.

Anyone can write the file of a repository that the user clones. So each setting is declared with a
`Say`: what that file has to say about it.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, get_args

Close = Literal["always", "unless-pr", "landed", "never"]  # from loose to tight
Trust = Literal["flag", "strict"]  # from loose to tight
Discipline = Literal["off", "nudge", "enforce"]  # from loose to tight

Labels = Annotated[tuple[str, ...], "labels"]
Paths = Annotated[tuple[str, ...], "paths"]
Branch = Annotated[str, "branch"]
Positive = Annotated[int, "positive"]
Share = Annotated[float, "share"]


class Say(NamedTuple):
    choose: Callable[[Any, Any], Any]  # the value that counts, of the user's and the repository's
    default_binds: bool = False  # If the user has set nothing, the default stands for their value.


def _tighter(words: Any) -> Callable[[str, str], str]:
    return lambda users, theirs: max(users, theirs, key=get_args(words).index)


def _both(users: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    """The user's items come last, where no pattern with `!` can take one back."""
    return (*(item for item in theirs if item not in users), *users)


FREE = Say(lambda users, theirs: theirs)
USER_ONLY = Say(lambda users, theirs: users, default_binds=True)
USER_FIRST = Say(lambda users, theirs: users or theirs)
MAY_LOWER = MAY_TURN_OFF = Say(min)
MAY_RAISE = MAY_TURN_ON = Say(max)
MAY_CAP = Say(lambda users, theirs: min(users or theirs, theirs or users))  # 0 is no cap
MAY_ADD = Say(_both)


class Guards(NamedTuple):
    several: Annotated[bool, MAY_TURN_ON] = True
    neglect: Annotated[bool, MAY_TURN_ON] = True
    evidence: Annotated[bool, MAY_TURN_ON] = True
    untracked: Annotated[bool, MAY_TURN_ON] = True
    progress: Annotated[bool, MAY_TURN_ON] = False
    sweep: Annotated[bool, MAY_TURN_ON] = True
    capture: Annotated[bool, MAY_TURN_ON] = True
    dispatch: Annotated[bool, MAY_TURN_ON] = False
    duplicates: Annotated[bool, MAY_TURN_ON] = True
    work_window: Annotated[bool, MAY_TURN_ON] = False
    verify_commands: Annotated[tuple[str, ...], USER_FIRST] = ()
    max_blocks: Annotated[int, MAY_RAISE] = 5
    max_named: Annotated[int, FREE] = 5
    untracked_files: Annotated[int, MAY_LOWER] = 3
    sweep_chars: Annotated[int, MAY_LOWER] = 600
    idle_turns: Annotated[int, MAY_LOWER] = 10
    request_steps: Annotated[int, MAY_LOWER] = 3
    agent_minutes: Annotated[int, MAY_LOWER] = 30
    similar_high: Annotated[Share, MAY_LOWER] = 0.6
    similar_middle: Annotated[Share, MAY_LOWER] = 0.3
    window_minutes: Annotated[int, USER_FIRST] = 10
    window_nudge: Annotated[int, MAY_LOWER] = 4
    window_refuse: Annotated[int, MAY_LOWER] = 7
    skip_minutes: Annotated[int, MAY_LOWER] = 15


class Run(NamedTuple):
    setup: Annotated[str, FREE] = ""
    attempts: Annotated[Positive, MAY_LOWER] = 2
    lease: Annotated[Positive, FREE] = 900  # seconds
    timeout: Annotated[Positive, MAY_LOWER] = 3600  # seconds for one issue
    auto_merge: Annotated[bool, Say(min, default_binds=True)] = False
    signoff: Annotated[bool, MAY_TURN_OFF] = False
    draft: Annotated[bool, MAY_TURN_ON] = False
    prove_tests: Annotated[bool, MAY_TURN_ON] = True
    protected: Annotated[Paths, MAY_ADD] = ()  # patterns, as in .gitignore
    review: Annotated[bool, MAY_TURN_ON] = False
    sandbox: Annotated[bool, Say(max, default_binds=True)] = True
    allow_write: Annotated[Paths, USER_ONLY] = ()
    allow_read: Annotated[Paths, USER_ONLY] = ()
    allow_hosts: Annotated[tuple[str, ...], MAY_ADD] = ()
    allow_env: Annotated[tuple[str, ...], USER_ONLY] = ()
    stack: Annotated[bool, MAY_TURN_OFF] = False
    max_open: Annotated[int, MAY_CAP] = 0
    poll: Annotated[Positive, MAY_RAISE] = 60  # seconds
    stall: Annotated[Positive, MAY_LOWER] = 1200  # seconds
    git_hooks: Annotated[bool, USER_ONLY] = True
    allow_sockets: Annotated[bool, USER_ONLY] = False
    allow_ports: Annotated[bool, USER_ONLY] = False  # on macOS; it opens the machine's loopback
    allow_trustd: Annotated[bool, USER_ONLY] = False  # on macOS; Go asks it about certificates
    queue_label: Annotated[str, USER_FIRST] = ""
    model: Annotated[str, USER_FIRST] = ""
    workers: Annotated[Positive, MAY_LOWER] = 1
    budget: Annotated[float, MAY_CAP] = 0  # dollars
    reviewers: Annotated[tuple[str, ...], FREE] = ()  # logins, or teams as "org/team"
    pr_labels: Annotated[Labels, FREE] = ()
    notify: Annotated[str, USER_ONLY] = ""  # a command


class Settings(NamedTuple):
    repo: Annotated[str, FREE] = ""  # `discovery` holds it to the checkout's remotes.
    label: Annotated[str, FREE] = "tasklist"
    progress_label: Annotated[str, FREE] = "in-progress"
    ttl: Annotated[int, FREE] = 300
    max_tasks: Annotated[int, FREE] = 50
    assignee: Annotated[str, USER_FIRST] = ""
    milestone: Annotated[str, USER_FIRST] = ""
    push: Annotated[bool, MAY_TURN_OFF] = True
    comment: Annotated[bool, MAY_TURN_OFF] = True
    assign: Annotated[bool, MAY_TURN_OFF] = False
    close: Annotated[Close, Say(_tighter(Close), default_binds=True)] = "landed"
    max_closes: Annotated[int, Say(min, default_binds=True)] = 10
    trust: Annotated[Trust, Say(_tighter(Trust), default_binds=True)] = "strict"
    carry: Annotated[bool, FREE] = True
    discipline: Annotated[Discipline, Say(_tighter(Discipline))] = "off"
    guards: Guards = Guards()
    priority: Annotated[Labels, FREE] = ()  # best first
    skip_labels: Annotated[Labels, MAY_ADD] = ("blocked", "on hold")
    verify: Annotated[str, USER_FIRST] = ""
    receipt: Annotated[bool, MAY_TURN_OFF] = True
    waiting_label: Annotated[str, FREE] = "needs-input"
    run: Run = Run()
    trusted_bots: Annotated[tuple[str, ...], USER_ONLY] = ()
    token_command: Annotated[str, USER_ONLY] = ""
    base: Annotated[Branch, FREE] = ""  # the branch on which work lands; "" is the default branch
