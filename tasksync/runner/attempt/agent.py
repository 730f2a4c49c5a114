"""A conversation with `claude -p`. All that knows its flags, its stream and its tools is here."""

import json
import math
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tasksync.claude import wiring
from tasksync.errors import UsageError
from tasksync.runner.workspace.process import Launch, Process, WhyStop
from tasksync.runner.workspace.sandbox import Sandbox
from tasksync.text import incoming

ALLOW_EDITS = "`tasksync run -- --permission-mode acceptEdits`"

_READING = ("Read", "Grep", "Glob")
_EDITING = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
MODES_THAT_EDIT = ("acceptEdits", "auto", "bypassPermissions")
_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
_MOST_BYTES = 16 * 2**20  # of one line that Claude Code prints; the rest of a longer one is dropped
_BUDGET = "--max-budget-usd"
# The API answers 400 to an account's trouble too, so only these words make it the work's.
_ABOUT_THE_WORK = r"(?i)too (long|large)|exceeds? .*(context|maximum)|could not process|filter"
_LAST_HOOKS = 2.0  # seconds that it gets after its result, before its background commands are ended


class Permissions(NamedTuple):
    """The rules of the user's checkout. Claude Code ignores them in an untrusted folder."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    accepts_edits: bool = False

    @classmethod
    def of(cls, root: str) -> "Permissions":
        found = cls()
        for scope in ("project", "local"):
            path = wiring.settings_file(scope, root)
            if not isinstance(rules := wiring.read(path).get("permissions") or {}, dict):
                raise UsageError(f"`permissions` in {path} is not an object. Fix it.")
            mode = rules.get("defaultMode")
            found = cls(
                (*found.allow, *_rules(rules.get("allow"))),
                (*found.deny, *_rules(rules.get("deny"))),
                mode == "acceptEdits" if mode else found.accepts_edits,
            )
        return found


def _rules(listed: object) -> list[str]:
    """They become arguments, so one that `claude` would take for an option is left out."""
    texts = map(str, listed) if isinstance(listed, list) else ()
    return [text for text in texts if not text.startswith("-")]


class Surroundings(NamedTuple):
    """Where and how a job's conversations run."""

    cwd: str
    env: Mapping[str, str]
    users_arguments: Sequence[str]
    permissions: Permissions = Permissions()
    sandbox: Sandbox | None = None
    stall: float = 1200
    model: str = ""


class Turn(NamedTuple):
    """What came of one prompt."""

    # Why it was stopped, "stalled", "over_budget", "crashed" if it gave no result, or Claude Code's
    # own terminal_reason, such as "completed", "api_error" or "max_turns".
    ended: str
    words: str  # its closing message, or the error
    api_fault: Literal["", "limit", "outage", "refusal"] = ""  # A refusal is of this work.
    resets_at: float = 0  # when the usage limit ends
    answer: Any = None  # what it gave for the schema


class Conversation:
    def __init__(
        self,
        around: Surroundings,
        arguments: Sequence[str],
        settings: Mapping[str, Any],
        tools: Sequence[str],
        on_activity: Callable[[str], None],
    ) -> None:
        self.id, self.cost, self.has_begun = str(uuid.uuid4()), 0.0, False
        self.refused: set[str] = set()  # the tools that its permissions did not allow
        self.has_used_tools = self.edits_are_off = False
        self.network_refusals = ""  # what the sandbox has said in its tools' results
        self._around, self._on_activity, self._env = around, on_activity, around.env
        if around.sandbox:
            confining, rules, self._env = around.sandbox.claude(around.env, tools)
            arguments, settings = [*arguments, *confining], {**settings, **rules}
        model = [f"--model={around.model}"] if around.model else []
        self._arguments = [*arguments, *model, "--settings", json.dumps(settings)]
        # Of two equal options the last one wins, and the user's must not give a reader more tools.
        self._last = ["--tools", ",".join(tools), "--disallowedTools", "mcp__*"] if tools else []

    def say(
        self,
        prompt: str,
        why_stop: WhyStop,
        has_reported: Callable[[], bool],
        dollars: float | None = None,
    ) -> Turn:
        """`dollars` is this turn's share of the run's budget."""
        command = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        command += ["--resume" if self.has_begun else "--session-id", self.id, *self._arguments]
        command += [*self._around.users_arguments, *self._last]
        # Claude Code counts against the limit only what this process spends, also on a resume.
        limit = math.inf if dollars is None else dollars
        is_our_limit = limit < _users_limit(self._around.users_arguments)
        command += [_BUDGET, f"{max(limit, 1e-6):.6f}"] if is_our_limit else []
        stream = _Stream(self._on_activity)

        def why_end() -> str:
            silent_for = time.monotonic() - stream.heard_at
            if stream.is_idle and silent_for > _LAST_HOOKS and has_reported():
                return "idle"  # It would wait ten minutes for a server that it has left running.
            return why_stop() or ("stalled" if silent_for > self._around.stall else "")

        process = Process(Launch(command, self._env, self._around.cwd), stream.feed, prompt)
        try:
            stopped = process.wait(why_end)
        finally:
            code = process.close()
        stream.feed(b"\n")
        self._remember(stream)
        turn = stream.turn("" if stopped == "idle" else stopped, code)
        is_over_budget = is_our_limit and turn.ended == "budget_exhausted"
        return turn._replace(ended="over_budget") if is_over_budget else turn

    def _remember(self, stream: "_Stream") -> None:
        result, self.has_begun = stream.result, True
        self.cost = max(self.cost, float(result.get("total_cost_usd") or 0))  # It is a total.
        self.refused.update(str(x.get("tool_name")) for x in result.get("permission_denials") or ())
        self.has_used_tools |= stream.has_used_tools
        self.network_refusals += "".join(stream.violations)
        # Where edits are allowed, a refusal is about one file, and other issues can go on.
        is_open = stream.mode in MODES_THAT_EDIT or self._around.sandbox
        self.edits_are_off |= not is_open and bool(_EDITING & self.refused)


def _users_limit(arguments: Sequence[str]) -> float:
    found = re.findall(rf"{_BUDGET}[= ](\d+(?:\.\d*)?|\.\d+)", " ".join(arguments))
    return float(found[-1]) if found else math.inf


def worker(
    around: Surroundings,
    number: int,
    list_id: str,
    may_read: str,
    on_activity: Callable[[str], None],
) -> Conversation:
    """The agent that does the work, with a task list of its own."""
    variables = {
        "CLAUDE_CODE_TASK_LIST_ID": list_id,
        "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
        "CLAUDE_CODE_ENABLE_TASKS": "1",
    }
    # `env` in the user's settings.json outranks the environment, and may name another list.
    settings: dict[str, Any] = {"env": variables}
    arguments, rules = list[str](), around.permissions
    if not around.sandbox:  # In the sandbox, `--add-dir` would make the folder writable.
        # Under `-p` a command that is not allowed is refused, and these are how the agent ends.
        own = [f"Bash(tasksync {words}:*)" for words in (f"ask {number}", f"done {number}", "show")]
        arguments += ["--add-dir", may_read, "--allowedTools", *own, *rules.allow]
        settings |= {"permissions": {"defaultMode": "acceptEdits"}} if rules.accepts_edits else {}
    arguments += ["--disallowedTools", *rules.deny] if rules.deny else []
    around = around._replace(env={**around.env, **variables})
    return Conversation(around, arguments, settings, (), on_activity)


def reader(
    around: Surroundings, schema: Mapping[str, Any], on_activity: Callable[[str], None]
) -> Conversation:
    """A conversation that can only read, and answers in the form of `schema`."""
    arguments = ["--json-schema", json.dumps(schema), "--strict-mcp-config"]
    # Claude Code would show it the agent's words: commit subjects, memories and CLAUDE.md.
    sources = ("GIT_INSTRUCTIONS", "AUTO_MEMORY", "CLAUDE_MDS")
    variables = {f"CLAUDE_CODE_DISABLE_{source}": "1" for source in sources}
    around = around._replace(env={**around.env, **variables})
    return Conversation(around, arguments, {"disableAllHooks": True}, _READING, on_activity)


class _Stream:
    """What Claude Code has printed so far."""

    def __init__(self, on_activity: Callable[[str], None]) -> None:
        self.result: dict[str, Any] = {}
        self.heard_at, self.is_idle, self.mode = time.monotonic(), False, ""
        self.has_used_tools = False
        self.violations: list[str] = []
        self._on_activity, self._partial, self._errors = on_activity, bytearray(), bytearray()
        self._said, self._is_retrying, self._resets_at = "", False, 0.0

    def feed(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        *rows, rest = data.split(b"\n")
        for row in rows:
            self._partial += row
            self._take_row(bytes(self._partial))
            self._partial.clear()
        self._partial += rest[: max(0, _MOST_BYTES - len(self._partial))]

    def turn(self, stopped: str, code: int) -> Turn:
        result = self.result
        fallback = "crashed" if code or not result else "completed"
        ended = stopped or str(result.get("terminal_reason") or fallback)
        listed = "\n".join(map(str, result.get("errors") or ()))
        # After a stop, the errors only describe the interruption.
        errors = "" if stopped else listed or self._errors.decode(errors="replace").strip()
        words = errors if ended == "crashed" else result.get("result") or self._said or errors
        fault = self._fault(ended)
        return Turn(ended, str(words), fault, self._resets_at, result.get("structured_output"))

    def _fault(self, ended: str) -> Literal["", "limit", "outage", "refusal"]:
        result = self.result
        if ended != "api_error":  # While it retries a request, it can run into any of our limits.
            return "outage" if self._is_retrying and ended != "stopped" else ""
        if result.get("api_error") == "usage_limit_reached" or self._resets_at:
            return "limit"
        status, words = result.get("api_error_status"), str(result.get("result"))
        is_too_much = status == 413 or (status == 400 and re.search(_ABOUT_THE_WORK, words))
        # What meets the very first request is no doing of the agent's.
        is_about_work = is_too_much and self.has_used_tools
        return "refusal" if result.get("safety_stops") or is_about_work else "outage"

    def _take_row(self, row: bytes) -> None:
        try:
            self._take(dict(json.loads(row)))
        except (ValueError, TypeError, LookupError, AttributeError):  # It is no event that we know.
            self._errors += row[-8000:] + b"\n"
            del self._errors[:-8000]

    def _take(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "result":
            self.result, self.is_idle = event, True
        elif kind == "assistant":
            self._take_message(event)
        elif kind == "user":
            results = str(event["message"]["content"])
            self.violations += re.findall(r"<sandbox_violations>[^<]{0,2000}", results)
        elif kind == "rate_limit_event":
            limit = event["rate_limit_info"]
            # With extra usage on, requests go through although the plan's limit rejects them.
            is_stuck = limit["status"] == "rejected" and not limit.get("isUsingOverage")
            self._resets_at = float(limit["resetsAt"]) if is_stuck else 0
        elif event.get("subtype") == "init":
            self.mode, self.is_idle = str(event.get("permissionMode", "")), False
        elif event.get("subtype") == "api_retry":
            self._is_retrying = True

    def _take_message(self, event: dict[str, Any]) -> None:
        self._is_retrying = False
        is_own = not event.get("parent_tool_use_id")
        self.is_idle = self.is_idle and not is_own
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                self.has_used_tools, asked = True, block.get("input") or {}
                subject = next((str(asked[key]) for key in _SUBJECTS if key in asked), "")
                self._on_activity(incoming.line(f"{block['name']} {subject[:300]}"))
            elif block["type"] == "text" and is_own:
                self._said = block["text"]
