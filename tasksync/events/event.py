"""One hook event, the reply to it, and what every handler shares."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from tasksync import files, paths
from tasksync.claude import places
from tasksync.errors import TasksyncError
from tasksync.lists.state import ListState
from tasksync.lists.task_list import TaskList


class Event(NamedTuple):
    data: Mapping[str, Any]
    background: bool = False  # the hook is async, so the user sees nothing of its output
    via: str = ""  # what wired the hook: "plugin", or the scope of an install

    def text(self, key: str) -> str:
        value = self.data.get(key)
        return value if isinstance(value, str) else ""

    def table(self, key: str) -> Mapping[str, Any]:
        value = self.data.get(key)
        return value if isinstance(value, dict) else {}

    @property
    def name(self) -> str:
        return self.text("hook_event_name")

    @property
    def session_id(self) -> str:
        return self.text("session_id")

    @property
    def in_subagent(self) -> bool:
        return bool(self.data.get("agent_id"))


class Reply:
    def __init__(self, event: Event) -> None:
        self._event = event
        self.context: list[str] = []  # for the model
        self.notices: list[str] = []  # for the user
        self.refusal = ""
        self.began = time.monotonic()
        self._topics: list[str] = []
        self._delivered: list[str] = []

    def notify_once(self, topic: str, words: str) -> None:
        marker = f"{self._told}/{paths.safe_name(topic[:20])}-{paths.digest(topic)}"
        if marker in self._topics or os.path.exists(marker):
            return
        with suppress(OSError):
            files.make_dir(self._told)
        # Where nothing can be remembered, speak only if silence could lose something.
        completion = self._event.table("tool_input").get("status") == "completed"
        if os.access(self._told, os.W_OK) or completion or self._event.name == "SessionStart":
            self._topics.append(marker)
            self.notices.append(words)

    def acknowledge(self) -> None:
        """Strike the notices off once they are printed: after a kill, twice beats never."""
        with suppress(OSError):
            for marker in self._topics:
                open(marker, "w").close()
            # Under `claude -p` nobody has seen them, so they stay for the next attended session.
            for path in self._delivered if places.is_attended() else ():
                files.remove(path)

    def report(self, failure: TasksyncError, more: str = "") -> None:
        self.notify_once(failure.topic, f"{failure} {more}".strip())

    def recovered(self) -> None:
        """GitHub answered, so its next failure is news again."""
        for name in paths.names_in(self._told):
            if name.startswith(("github", "busy")):
                files.remove(os.path.join(self._told, name))

    def deliver_notices(self, state: ListState) -> None:
        if not self._event.background:
            for path, batch in state.waiting("notices").items():
                self._delivered.append(path)
                for line in batch:
                    self.notify_once(line.topic, line.text)

    def deliver(self, tasks: TaskList) -> None:
        """Hand over what is waiting. A subagent must not use up the main thread's whispers."""
        self.deliver_notices(tasks.state)
        if not self._event.in_subagent and tasks.state.has("whispers"):
            from tasksync.plan import news

            self.context.append(news.whisper(tasks.binding, tasks.state.take_whispers()))

    def to_json(self) -> dict[str, object]:
        name, context = self._event.name, "\n".join(filter(None, self.context))
        if not (context or self.notices or self.refusal):
            return {}
        from tasksync.text import incoming, screen, wording

        def safe(words: str) -> str:
            return incoming.whole(screen.without_tokens(words))

        answer: dict[str, object] = {}
        specific = {"additionalContext": safe(context)} if context else {}
        if self.refusal and name == "PreToolUse":
            specific |= {
                "permissionDecision": "deny",
                "permissionDecisionReason": safe(self.refusal),
            }
        elif self.refusal:
            answer |= {"decision": "block", "reason": safe(self.refusal)}
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": name, **specific}
        if self.notices and not self._event.background:
            rows = [f"tasksync: {notice}" for notice in self.notices]
            answer["systemMessage"] = safe(
                wording.fit(rows, 4_000, "…and {:,} more: `tasksync list`")
            )
        return answer

    @property
    def _told(self) -> str:
        name = "told" if places.is_attended() else "told-unseen"
        return f"{paths.session_dir(self._event.session_id)}/{name}"


if TYPE_CHECKING:
    from tasksync.guards.watch import Watch


@contextmanager
def guarding() -> Iterator[None]:
    """A guard lets the event pass on any error of its own, and the sync goes on."""
    try:
        yield
    except Exception as error:
        print(f"tasksync: a guard was skipped ({type(error).__name__})", file=sys.stderr)


def watch(event: Event, tasks: TaskList) -> "Watch":
    from tasksync.guards.watch import Watch

    return Watch(
        event.session_id,
        tasks.id,
        event.text("transcript_path"),
        tasks.project.root,
        tasks.project.settings,
        planning=event.text("permission_mode") == "plan",
    )
