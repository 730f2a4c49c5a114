"""What can go wrong, by what the user should do about it. Each message names cause and remedy."""

TRY_AGAIN = "Try again later with `tasksync sync --all`."


class TasksyncError(Exception):
    """An expected failure. A session is told of each topic once."""

    exit_code = 3
    kind = ""

    @property
    def topic(self) -> str:
        return self.kind or str(self)


class Refused(TasksyncError):
    """A write that tasksync or GitHub will not make."""

    exit_code = 1


class UsageError(TasksyncError):
    """A wrong argument or setting."""

    exit_code = 2


class Busy(TasksyncError):
    """Another process holds a lock for too long."""

    kind = "busy"


class NewerState(TasksyncError):
    """The state folder belongs to a later release."""


class Unreachable(TasksyncError):
    """GitHub gave no usable answer, so nothing is known."""

    kind = "github-down"


class Overloaded(Unreachable):
    """GitHub gave up on the request. A smaller one may pass."""


class GitHubTimeout(Unreachable):
    """GitHub did not answer in time."""


class RateLimited(Unreachable):
    kind = "github-limit"
    was_known = False  # no request was made, because an earlier one had met the limit


class NoToken(Unreachable):
    kind = "github-no-token"


class Denied(Unreachable):
    """The token is not accepted, or cannot see the repository."""

    kind = "github-denied"


def from_os(error: OSError) -> TasksyncError:
    """Explain a failure of the disk."""
    failure = Refused(
        f"Cannot use {error.filename or 'the disk'}: {error.strerror or error}. Free some space or "
        "make it writable. In Claude Code's sandbox, add the config directory to "
        "sandbox.filesystem.allowWrite, or use TaskUpdate instead."
    )
    failure.kind = "disk"
    return failure
