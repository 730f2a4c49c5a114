"""What can go wrong, by what the user should do about it. Each message names cause and remedy."""

TRY_AGAIN = "Try again later with `tasksync sync --all`."


class TasksyncError(Exception):
    """An expected failure. A session is told of each topic once."""

    exit_code = 3
    kind = ""

    @property
    def topic(self) -> str:
        return self.kind or str(self)

    @property
    def may_pass(self) -> bool:
        """Whether the same step may work later as it is. If not, someone has to mend it."""
        return self.exit_code == 3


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

    may_pass = False


class Unreachable(TasksyncError):
    """GitHub gave no usable answer, so nothing is known."""

    kind = "github-down"


class Overloaded(Unreachable):
    """GitHub gave up on the request. A smaller one may pass."""


class RateLimited(Unreachable):
    kind = "github-limit"
    was_known = False  # no request was made, because an earlier one had met the limit


class NoToken(Unreachable):
    kind = "github-no-token"
    may_pass = False


class Denied(Unreachable):
    """The token is not accepted, or cannot see the repository."""

    kind = "github-denied"
    may_pass = False


class DiskFailed(Refused):
    kind = "disk"
    may_pass = True


def from_os(error: OSError) -> TasksyncError:
    """Explain a failure of the disk."""
    return DiskFailed(
        f"Cannot use {error.filename or 'the disk'}: {error.strerror or error}. Free some space or "
        "make it writable. In Claude Code's sandbox, add the config directory to "
        "sandbox.filesystem.allowWrite. Starting and completing also work through TaskUpdate."
    )
