"""Fetch from a remote and push to it, telling a refusal from a fault that may pass."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tasksync import retry
from tasksync.errors import TasksyncError
from tasksync.git.command import FETCH, Git, GitFailed, PushRefused, RemoteUnreachable, Reply

_SEEN = "refs/seen/"  # fetched refs are kept under this, by their names less "refs/"
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_SECONDS_WHEN_INTERRUPTED = 4  # enough for a push over SSH that gives a lease back
# GitHub reports faults of its own as rejections. Only git's reason and whole lines are searched
# for them, because the name of a branch or of a file can have any of these words.
_PASSING_REASON = (
    r"(?i)\[remote failure\]|\] \((internal server error|failure\)|[\w ]*\btimed? ?out\b"
    r"|cannot lock ref(?!.* exists; cannot create))"  # A branch that is in the way will stay there.
)
_PASSING_LINE = (
    r"(?im)^remote: (error: |fatal: )?"
    r"(internal server error|cannot lock ref(?!.* exists; cannot create))"
)
_BAD_LOGIN = r"Authentication failed|could not read (Username|Password)|error: 40[13]"
_HELPER = '!f() { echo username=x-access-token; echo "password=$TASKSYNC_GIT_TOKEN"; }; f'


class Outdated(PushRefused):
    """A ref is no longer at the commit that the push was to replace."""


class WorkflowRefused(PushRefused):
    """The token may not change workflows. That goes for every ref, also outside refs/heads."""


class Queued(PushRefused):
    """The branch is in the merge queue, which takes no push until it has left."""

    may_pass = True


class Login(NamedTuple):
    """A token for one server, in place of the user's own login there."""

    server: str  # such as https://github.com
    token: Callable[[], str]
    renew: Callable[[], bool]


class Remote(NamedTuple):
    git: Git  # of a repository of tasksync's own, because fetching writes refs there
    name: str
    login: Login | None = None
    retries: bool = True

    def fetch(self, *patterns: str) -> dict[str, str]:
        """The commit of each of the remote's refs that match. A pattern may end in `*`.

        Unlike `ls-remote`, this asks the server for those refs alone.
        """
        places = list(map(fetched_as, patterns))
        refspecs = [f"+{pattern}:{place}" for pattern, place in zip(patterns, places, strict=True)]

        def once() -> None:
            reply = self.run(*FETCH, "--prune", "--refmap=", "--", self.name, *refspecs)
            if reply.code:
                raise RemoteUnreachable(f"Cannot fetch from {self.name}: {reply.err}")

        retry.retried(once, lambda error: self.retries and is_outage(error))
        found = self.git.refs(*places)
        return {f"refs/{ref.removeprefix(_SEEN)}": commit for ref, commit in found.items()}

    def push(self, refspecs: Sequence[str], options: Sequence[str] = ()) -> None:
        """One try. After `RemoteUnreachable`, only a fetch can tell whether it took effect."""
        reply = self.run(*_PUSH, *options, "--", self.name, *refspecs)
        if not reply.code:
            return
        rows = reply.text.split("\n")
        refusals = [row.partition(":")[2].replace("\t", " ") for row in rows if row[:1] == "!"]
        said = "; ".join(refusals)
        if "(stale info)" in said:
            raise Outdated(said)
        if not refusals or re.search(_PASSING_REASON, said) or re.search(_PASSING_LINE, reply.err):
            raise RemoteUnreachable(f"Cannot push to {self.name}: {said or reply.err}")
        words = f"{self.name} refused the push: {said}\n{reply.err}"
        if re.search(r"(?i)refusing to allow .* to create or update workflow", words):
            raise WorkflowRefused(
                f"{words.rstrip()}\nThe token's owner can allow it: `gh auth refresh -s workflow` "
                "for gh's login, or the permission Workflows for an app or a fine-grained token."
            )
        is_queued = "GH006" in words and "added to a merge queue" in words
        raise (Queued if is_queued else PushRefused)(words)

    def run(self, *arguments: str) -> Reply:
        try:
            reply = logged_in(self.git, self.login).run(*arguments, limit=self._limit)
            if self.login and re.search(_BAD_LOGIN, reply.err) and self.login.renew():
                return logged_in(self.git, self.login).run(*arguments, limit=self._limit)
        except GitFailed as error:
            raise RemoteUnreachable(f"Cannot reach {self.name}: {error}") from error
        return reply

    def _limit(self) -> float:
        return _SECONDS_WHEN_INTERRUPTED if retry.interrupted.is_set() else self.git.seconds


def fetched_as(ref: str) -> str:
    """The name that a ref of the remote has here after a fetch."""
    return _SEEN + ref.removeprefix("refs/")


def logged_in(git: Git, login: Login | None) -> Git:
    if not login:
        return git
    # An empty value drops the user's own helpers, and the header that a checkout has stored.
    settings = (
        f"credential.{login.server}.helper=",
        f"credential.{login.server}.helper={_HELPER}",
        f"http.{login.server}/.extraheader=",
    )
    return git._replace(
        options=(*git.options, *(word for pair in settings for word in ("-c", pair))),
        env={**git.env, "TASKSYNC_GIT_TOKEN": login.token()},
    )


def is_outage(error: TasksyncError) -> bool:
    return isinstance(error, RemoteUnreachable)
