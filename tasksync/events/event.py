"""One hook event, and the answer to it."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tasksync import files, paths
from tasksync.errors import Trouble
from tasksync.sync.ledger import Ledger
from tasksync.sync.state import Home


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


class Answer:
    def __init__(self, event: Event) -> None:
        self._event = event
        self.context: list[str] = []  # for the model
        self.notices: list[str] = []  # for the user
        self.refusal = ""

    def notify_once(self, topic: str, words: str) -> None:
        try:
            files.make_dir(self._told)
            open(f"{self._told}/{paths.safe_name(topic[:20])}-{paths.digest(topic)}", "x").close()
        except FileExistsError:
            return
        except OSError:
            # Nothing can be remembered, so speak only where silence could lose something.
            completion = self._event.table("tool_input").get("status") == "completed"
            if self._event.name != "SessionStart" and not completion:
                return
        self.notices.append(words)

    def trouble(self, trouble: Trouble, more: str = "") -> None:
        self.notify_once(trouble.topic, f"{trouble} {more}".strip())

    def recovered(self) -> None:
        """GitHub answered, so its next failure is news again."""
        for name in paths.names_in(self._told):
            if name.startswith(("github", "busy")):
                files.remove(os.path.join(self._told, name))

    def deliver_notices(self, ledger: Ledger) -> None:
        if not self._event.background:
            for line in ledger.take("notices"):
                self.notify_once(line.topic, line.text)

    def deliver(self, ledger: Ledger, home: Home) -> None:
        """Hand over what is waiting. A subagent must not use up the main thread's whispers."""
        self.deliver_notices(ledger)
        if not self._event.in_subagent and ledger.has("whispers"):
            from tasksync.sync import whisper

            self.context.append(whisper.changes(home, ledger.take("whispers")))

    def to_json(self) -> dict[str, object]:
        name, context = self._event.name, "\n".join(filter(None, self.context))
        if not (context or self.notices or self.refusal):
            return {}
        from tasksync import text

        def safe(words: str) -> str:
            return text.whole(text.without_tokens(words, text.tokens_in_environment()))

        answer: dict[str, object] = {}
        specific = {"additionalContext": safe(context)} if context else {}
        if self.refusal and name == "PreToolUse":
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": self.refusal}
        elif self.refusal:
            answer |= {"decision": "block", "reason": safe(self.refusal)}
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": name, **specific}
        if self.notices and not self._event.background:
            rows = [f"tasksync: {notice}" for notice in self.notices]
            answer["systemMessage"] = safe(text.fit(rows, 4_000, "…and {:,} more: `tasksync list`"))
        return answer

    @property
    def _told(self) -> str:
        return f"{paths.session_dir(self._event.session_id)}/told"
