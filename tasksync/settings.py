"""The settings and their defaults. `config` reads and validates them."""

from typing import Literal, NamedTuple

Close = Literal["always", "unless-pr", "landed", "never"]  # from loose to tight
Trust = Literal["flag", "strict"]
Discipline = Literal["off", "nudge", "enforce"]  # from loose to tight


class Guards(NamedTuple):
    several: bool = True
    neglect: bool = True
    evidence: bool = True
    untracked: bool = True
    progress: bool = False
    sweep: bool = True
    capture: bool = True
    dispatch: bool = False
    duplicates: bool = True
    work_window: bool = False
    verify_commands: tuple[str, ...] = ()
    max_blocks: int = 5
    max_named: int = 5
    untracked_files: int = 3
    sweep_chars: int = 600
    idle_turns: int = 10
    request_steps: int = 3
    agent_minutes: int = 30
    similar_high: float = 0.6
    similar_middle: float = 0.3
    window_minutes: int = 10
    window_nudge: int = 4
    window_refuse: int = 7
    skip_minutes: int = 15


class Run(NamedTuple):
    setup: str = ""
    attempts: int = 2
    lease: int = 900  # seconds
    timeout: int = 3600  # seconds for one issue
    auto_merge: bool = False
    signoff: bool = False
    draft: bool = False
    prove_tests: bool = True
    protected: tuple[str, ...] = ()  # patterns, as in .gitignore
    review: bool = False
    sandbox: bool = False
    allow_write: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    stack: bool = False
    max_open: int = 0  # 0 is no cap
    poll: int = 60  # seconds
    stall: int = 1200  # seconds
    git_hooks: bool = True
    allow_sockets: bool = False
    queue_label: str = ""
    model: str = ""
    workers: int = 1
    budget: float = 0  # dollars; 0 is no limit
    reviewers: tuple[str, ...] = ()  # logins, or teams as "org/team"
    pr_labels: tuple[str, ...] = ()
    notify: str = ""  # a command


class Settings(NamedTuple):
    repo: str = ""
    label: str = "tasklist"
    progress_label: str = "in-progress"
    ttl: int = 300
    max_tasks: int = 50
    assignee: str = ""
    milestone: str = ""
    push: bool = True
    comment: bool = True
    assign: bool = False
    close: Close = "landed"
    max_closes: int = 10
    trust: Trust = "flag"
    carry: bool = True
    discipline: Discipline = "off"
    guards: Guards = Guards()
    priority: tuple[str, ...] = ()  # labels, best first
    skip_labels: tuple[str, ...] = ("blocked", "on hold")
    verify: str = ""
    receipt: bool = True
    waiting_label: str = "needs-input"
    run: Run = Run()
    trusted_bots: tuple[str, ...] = ()
    token_command: str = ""
    base: str = ""  # the branch on which work lands; "" is the default branch
