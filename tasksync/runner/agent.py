"""Run `claude -p` or a shell command, with a time limit, so that it dies with the supervisor."""

import json
import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple

_KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")
_GRACE = 5.0  # seconds between SIGINT and SIGKILL
_TAIL = 8000  # bytes


class AgentResult(NamedTuple):
    # "timeout", "stopped", "crashed" (it gave no result), or Claude Code's own terminal_reason:
    # "completed", "api_error", "max_turns", "budget_exhausted", "hook_stopped", "aborted_tools".
    ended: str
    cost: float  # in USD, of the whole conversation, resumed parts included; 0 with no result
    last_words: str
    api_failing: bool = False  # the last request failed, which may be why the time ran out
    refused: tuple[str, ...] = ()  # the tools that its permissions did not allow
    mode: str = ""  # its permission mode


class ShellResult(NamedTuple):
    ended: str  # "exited", "timeout" or "stopped"
    code: int
    tail: str  # the end of stdout and stderr together

    @property
    def passed(self) -> bool:
        return self.ended == "exited" and self.code == 0


def run_agent(
    prompt: str,
    *,
    cwd: str,
    env: Mapping[str, str],
    session_id: str,
    resume: bool = False,
    args: Sequence[str] = (),
    timeout: float | None = None,
    stop: Event | None = None,
    progress: Callable[[str], None] = lambda tool: None,
) -> AgentResult:
    """Run the `claude` on `env`'s PATH. `progress` gets the name of each tool that it calls."""
    command = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
    command += ["--resume" if resume else "--session-id", session_id, *args]
    stream = _Stream(progress)
    ended, code = _run(command, prompt, cwd, env, timeout, stop, stream.feed, stream.complain)
    result = stream.result
    if ended == "exited":
        fallback = "crashed" if code or not result else "completed"
        ended = str(result.get("terminal_reason") or fallback)
    errors = "\n".join(map(str, result.get("errors") or ())) or _text(stream.errors)
    if ended in ("timeout", "stopped"):
        errors = ""  # they only describe the interruption
    words = errors if ended == "crashed" else result.get("result") or stream.said or errors
    cost = float(result.get("total_cost_usd") or 0)
    refused = tuple(str(one.get("tool_name")) for one in result.get("permission_denials") or ())
    api_failing = stream.retrying or ended == "api_error"
    return AgentResult(ended, cost, str(words), api_failing, refused, stream.mode)


def run_shell(
    command: str,
    *,
    cwd: str,
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: Event | None = None,
) -> ShellResult:
    """Run a command as `tasksync verify` does. What it leaves in the background ends with it."""
    tail = bytearray()
    shell = ["bash", "-o", "pipefail", "-c", command]
    ended, code = _run(shell, "", cwd, env, timeout, stop, lambda data: _keep_tail(tail, data))
    return ShellResult(ended, code, _text(tail))


class _Stream:
    """What Claude Code has printed so far."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self.result: dict[str, Any] = {}
        self.said, self.retrying, self.errors = "", False, bytearray()
        self.mode = ""
        self._progress, self._partial = progress, b""

    def feed(self, data: bytes) -> None:
        *rows, self._partial = (self._partial + data).split(b"\n")
        for row in rows:
            try:
                event = json.loads(row)
            except ValueError:
                event = None
            if isinstance(event, dict):
                self._take(event)
            else:
                self.complain(row + b"\n")

    def complain(self, data: bytes) -> None:
        _keep_tail(self.errors, data)

    def _take(self, event: dict[str, Any]) -> None:
        if event.get("type") == "result":
            self.result = event
        elif event.get("subtype") == "init":
            self.mode = str(event.get("permissionMode", ""))
        elif event.get("subtype") == "api_retry":
            self.retrying = True
        elif event.get("type") == "assistant":
            self.retrying = False
            for block in event.get("message", {}).get("content", ()):
                if block.get("type") == "tool_use":
                    self._progress(block["name"])
                elif block.get("type") == "text" and not event.get("parent_tool_use_id"):
                    self.said = block["text"]


def _run(
    command: list[str],
    stdin: str,
    cwd: str,
    env: Mapping[str, str],
    timeout: float | None,
    stop: Event | None,
    on_out: Callable[[bytes], None],
    on_err: Callable[[bytes], None] | None = None,
) -> tuple[str, int]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    theirs, ours = os.pipe()
    with open(ours, "wb", buffering=0) as lifeline, selectors.DefaultSelector() as outputs:
        with open(theirs, "rb"), tempfile.TemporaryFile() as given:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            # In a session of its own, the keeper survives a kill of the supervisor's whole group.
            keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", _KEEPER, str(theirs), *command],
                cwd=cwd,
                env=env,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if on_err else subprocess.STDOUT,
                pass_fds=[theirs],
                start_new_session=True,
            )
        ended = "exited"
        with keeper, lifeline:  # on an exception, the lifeline closes before the wait
            for pipe, reader in ((keeper.stdout, on_out), (keeper.stderr, on_err)):
                if pipe:
                    outputs.register(pipe, selectors.EVENT_READ, reader)
            while outputs.get_map():
                is_gone = keeper.poll() is not None
                ready = outputs.select(0.1)
                for key, _ in ready:
                    if data := os.read(key.fd, 65536):
                        key.data(data)
                    else:
                        outputs.unregister(key.fileobj)
                is_late, is_stopped = time.monotonic() >= deadline, bool(stop and stop.is_set())
                if is_gone and (is_late or not ready):
                    break  # a process that got away may hold the pipe open
                if ended == "exited" and not is_gone and (is_late or is_stopped):
                    ended = "stopped" if is_stopped else "timeout"
                    deadline = time.monotonic() + _GRACE
                    with suppress(BrokenPipeError):
                        lifeline.write(b"!")
                elif is_late:
                    lifeline.close()
    return ended, keeper.returncode


def _keep_tail(tail: bytearray, data: bytes) -> None:
    tail += data
    del tail[:-_TAIL]


def _text(data: bytearray) -> str:
    return data.decode(errors="replace").strip()
