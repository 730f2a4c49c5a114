"""Run git with no hooks, no prompts and its output intact."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from tasksync.errors import TasksyncError
from tasksync.system import programs

_OPTIONS = (
    *("--no-optional-locks", "--literal-pathspecs"),
    *("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.splitIndex=false"),
    *("-c", "log.showSignature=false", "-c", "color.ui=false"),
)
_QUIET = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# Set inside a git hook or alias, these would point git at another repository or index.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE"}
# `os.fsdecode` does the same, except on Windows, where it fails on what is not UTF-8.
_AS_NAMES = (sys.getfilesystemencoding(), "surrogateescape")
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
STAND_IN_AUTHOR = ("-c", "user.name=tasksync", "-c", "user.email=tasksync@example.invalid")


class GitFailed(TasksyncError):
    """git is missing, hung or refused, so nothing is known."""

    kind = "git"


class RemoteUnreachable(GitFailed):
    """The remote gave no usable answer."""


class PushRefused(GitFailed):
    """The remote answered, and will not take the push."""

    exit_code = 1


class Reply(NamedTuple):
    code: int
    out: bytes
    err: str

    @property
    def text(self) -> str:
        """The output without its last line end. A name in it leads back to its file."""
        return self.out.decode(*_AS_NAMES).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The output of a command that ends each field with NUL."""
        return self.text.split("\0")[:-1]


class Git(NamedTuple):
    """Where git runs."""

    folder: str
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    seconds: float = 20

    @classmethod
    def of(cls, git_dir: str, seconds: float = 20) -> "Git":
        """For a repository, whichever of its worktrees still exist."""
        # A remote's relative path starts at the main checkout.
        return cls(git_dir.removesuffix("/.git"), (f"--git-dir={git_dir}",), seconds=seconds)

    def run(
        self, *arguments: str, stdin: str = "", limit: Callable[[], float] | None = None
    ) -> Reply:
        """`limit` gives the seconds that the command may take, if those can change meanwhile."""
        env = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        try:
            # In a session of its own, ssh has no terminal to ask for a passphrase on.
            process = subprocess.Popen(
                ["git", *_OPTIONS, *self.options, *arguments],
                cwd=self.folder,
                env={**env, **_QUIET, **self.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GitFailed(f"Cannot run git: {error}.") from error
        with process:
            try:
                if limit:
                    out, err = _output_within(process, limit)
                else:
                    out, err = process.communicate(stdin.encode(*_AS_NAMES), self.seconds)
            except subprocess.TimeoutExpired:
                seconds = limit() if limit else self.seconds
                raise GitFailed(f"git {arguments[0]} took over {seconds:g} s.") from None
            finally:
                if process.returncode is None:
                    programs.end(process)
        return Reply(process.returncode, out, err.decode(errors="replace").strip())

    def read(self, *arguments: str, stdin: str = "") -> bytes:
        return self._passed(arguments, stdin).out

    def text(self, *arguments: str, stdin: str = "") -> str:
        return self._passed(arguments, stdin).text

    def fields(self, *arguments: str, stdin: str = "") -> list[str]:
        return self._passed(arguments, stdin).fields

    @contextmanager
    def with_scratch_index(self) -> Iterator["Git"]:
        import tempfile  # Most hooks need none, and it is slow to load.

        with tempfile.TemporaryDirectory(prefix="tasksync-index-") as scratch:
            yield self._replace(env={**self.env, "GIT_INDEX_FILE": f"{scratch}/index"})

    def is_on(self, setting: str) -> bool:
        """Whether a setting is true, in any of git's spellings."""
        return self.run("config", "--type=bool", "--get", setting).text == "true"

    def user(self) -> tuple[str, str]:
        """The name and the address that commits get here. Both are empty if git has none."""
        name, _, rest = self.run("var", "GIT_COMMITTER_IDENT").text.partition(" <")
        return name, rest.partition(">")[0]

    def commits(self, tips: Iterable[str], but_not: Iterable[str]) -> set[str]:
        """The commits that `tips` reach and `but_not` do not."""
        revisions = lines([*tips, *(f"^{one}" for one in but_not)])
        return set(self.text("rev-list", "--stdin", stdin=revisions).split())

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The commit of each name that has one here."""
        asked = [name for name in names if name.split() == [name]]
        query = lines(f"{name}^{{commit}}" for name in asked)
        found = self.text("cat-file", "--batch-check=%(objectname)", stdin=query).split("\n")
        return {name: oid for name, oid in zip(asked, found, strict=False) if " " not in oid}

    def reaches(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors. False if either is not here."""
        return tip == commit or not self.run("merge-base", "--is-ancestor", commit, tip).code

    def refs(self, *patterns: str) -> dict[str, str]:
        listed = self.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return {row.partition(" ")[0]: row.partition(" ")[2] for row in listed.split("\n") if row}

    def _passed(self, arguments: tuple[str, ...], stdin: str) -> Reply:
        reply = self.run(*arguments, stdin=stdin)
        if reply.code:
            raise GitFailed(f"git {arguments[0]} failed: {reply.err}")
        return reply


def tracking(remote: str, branch: str) -> str:
    return f"refs/remotes/{remote}/{branch}"


def fetch_branch(git: Git, remote: str, branch: str) -> None:
    refspec = f"+refs/heads/{branch}:{tracking(remote, branch)}"
    git.read(*FETCH, "--refmap=", "--", remote, refspec)


def lines(items: Iterable[str]) -> str:
    return "".join(f"{item}\n" for item in items)


def _output_within(
    process: subprocess.Popen[bytes], limit: Callable[[], float]
) -> tuple[bytes, bytes]:
    began = time.monotonic()
    while True:
        try:
            return process.communicate(timeout=0.2)
        except subprocess.TimeoutExpired:
            if time.monotonic() - began > limit():
                raise
