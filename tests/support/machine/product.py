"""tasksync inside the test's process, where it is quick and can be killed between two writes.

All that the state machine imports from the product, or patches in it, is here.
"""

import contextlib
import io
import os
import shutil
import threading
import time
from unittest import mock

from typer.main import get_command

from tasksync import files
from tasksync.cli.app import app
from tasksync.errors import TasksyncError
from tasksync.events.entry import answer_event
from tasksync.sync import fetch, lookups
from tests.support.desk import Desk, Ran

COMMAND = get_command(app)


@contextlib.contextmanager
def unpaced():
    """Runs that overlap here stand for processes, which do not share a queue of writes."""
    with (
        mock.patch("tasksync.github.client.WRITE_GAP", 0),
        mock.patch("tasksync.github.client.Client._writing", property(lambda _: threading.Lock())),
    ):
        yield


class _Impatient:
    """`time` for one run's waits. A lock's holder stands still meanwhile, so they are skipped."""

    time = staticmethod(time.time)

    def __init__(self):
        self._skipped = 0

    def monotonic(self):
        return time.monotonic() + self._skipped

    def sleep(self, seconds):
        self._skipped += max(seconds, 1)


@contextlib.contextmanager
def _not_waiting():
    clock = _Impatient()
    with contextlib.ExitStack() as stack:
        for module in (lookups, fetch, files):
            stack.enter_context(mock.patch.object(module, "time", clock))
        yield


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying_after(operations):
    """From the nth rename or unlink on, none happens."""

    def counted(real):
        def operation(*arguments, **options):
            nonlocal operations
            if (operations := operations - 1) < 0:
                raise Killed
            return real(*arguments, **options)

        return operation

    dying = mock.patch.multiple(os, replace=counted(os.replace), unlink=counted(os.unlink))
    try:
        with dying:
            yield
    except* Killed:
        pass


class InProcess(Desk):
    """A desk that shows each run to `promises`."""

    def __init__(self, folder, github, promises):
        super().__init__(folder, github)
        self.promises = promises

    def clone(self, folder, name):
        self.env |= {"GH_REPO": name, "TASKSYNC_TTL": "0"}
        repo = self.github.repository(name)
        repo.add_label("tasklist")
        return repo

    def run(self, command, *flags, stdin=b""):
        out, code = io.StringIO(), 0
        with (
            mock.patch.dict(os.environ, self.env, clear=True),
            contextlib.chdir(self.project),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err := io.StringIO()),
            _not_waiting(),
            self.promises.watching(out),
        ):
            if command == "hook":
                answer_event(stdin, list(flags))
            else:
                # With --json, `verify` hands its check a stderr that is no file here.
                code = _command(command, *flags, *["--json"] * (command != "verify"))
        return Ran(code, out.getvalue(), err.getvalue())

    def forget_rate_limit(self):
        shutil.rmtree(self.state / "hosts", ignore_errors=True)


def _command(*arguments):
    try:
        return COMMAND.main(list(arguments), "tasksync", standalone_mode=False) or 0
    except TasksyncError as failure:
        return failure.exit_code
