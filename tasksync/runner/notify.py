"""Tell the user's own `notify` command when an issue needs a person, or the run pauses or stops."""

import json
import os
import subprocess
from collections.abc import Callable

from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import incoming, outgoing, screen
from tasksync.text.wording import capital, sentence

_SECONDS = 30


class Notifier:
    def __init__(self, place: Workplace, on_failure: Callable[[str], None]) -> None:
        self._command, self._repo = place.settings.run.notify, place.binding.repo.name
        self._on_failure, self._is_paused = on_failure, False

    def needs_a_person(self, state: AttemptState) -> None:
        title = incoming.line(state.title, 100)
        words = f"#{state.number} {title} needs you: {sentence(incoming.line(state.detail, 500))}"
        self._send("needs_person", f"{words} {state.url}", state.number, state.url)

    def paused(self, why: str) -> None:
        """An outage that lasts all night is told once."""
        if not self._is_paused:
            self._is_paused = True
            self._send("paused", f"The run has paused. {incoming.line(why, 1000)}")

    def goes_on(self) -> None:
        self._is_paused = False

    def stopped(self, why: str) -> None:
        self._send("stopped", f"The run has stopped. {capital(incoming.line(why, 1000))}")

    def _send(
        self, event: str, words: str, issue: int | None = None, url: str | None = None
    ) -> None:
        if not self._command:
            return
        # The words may be a stranger's, and a chat would ping whoever they name.
        text = outgoing.unmentioned(screen.screened(f"tasksync, {self._repo}: {words}"))
        message = {"event": event, "repo": self._repo, "issue": issue, "url": url}
        try:
            subprocess.run(
                self._command,
                shell=True,
                check=True,
                cwd=os.path.expanduser("~"),  # so that it never starts a script of the checkout's
                input=json.dumps(message | {"text": text.replace("<!", "< !")}).encode() + b"\n",
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.SubprocessError) as error:
            # The error's own words would show the command, which may hold a webhook's address.
            code = getattr(error, "returncode", None)
            how = f"failed with exit code {code}" if code else "could not be started"
            if isinstance(error, subprocess.TimeoutExpired):
                how = f"did not end within {_SECONDS} s"
            self._on_failure(f"`notify` {how}. Run it in your home folder to see why.")
