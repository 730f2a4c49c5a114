"""`demo`: the round trip, through the real hook, against the fake GitHub."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasksync.cli.terminal import say
from tasksync.errors import TasksyncError, UsageError
from tasksync.system.surroundings import bare_environment

if TYPE_CHECKING:
    from tasksync.fake_github.server import FakeGitHub
    from tasksync.fake_github.tracker import Issue

_REPO = "acme/widgets"


def demo() -> None:
    """Show the round trip against a local stand-in for GitHub. Needs no token and no network.

    Example: tasksync demo
    """
    from tasksync.fake_github.server import FakeGitHub

    if not shutil.which("git"):
        raise UsageError("The demo needs git, which is not on PATH. Install it.")
    with tempfile.TemporaryDirectory(prefix="tasksync-demo-") as folder, FakeGitHub() as github:
        repo, session = github.repository(_REPO), _Session(Path(folder), github)
        parser = repo.open("Parse the config file", "Read `widgets.toml` at start.")
        validation = repo.open("Validate the settings", "Report unknown keys.")
        validation.blockers.append(parser)
        repo.open("Document the options")
        repo.open("An idea that nobody labelled", labels=())

        _chapter("1. A session starts. Labelled issues arrive as tasks, with their edges.")
        session.fire("SessionStart", source="startup")
        session.show_tasks()

        _chapter("2. The model starts #1, and the issue gets its label.")
        session.update(parser, "in_progress")
        _show_issue(parser)

        _chapter("3. The model commits, completes #1 and stops. The close waits for the push.")
        session.commit("config.py", "Parse the config file")
        session.update(parser, "completed")
        session.fire("Stop", expects_notice=True)
        _show_issue(parser)

        _chapter("4. The commit is pushed, and the issue closes. #2 is free for everyone.")
        session.git("push", "-q", "origin", "main")
        _show("bash", "yellow", ["$ git push origin main"])
        session.fire("Stop")
        _show_issue(parser)
        session.fire("UserPromptSubmit", prompt="What is next?")
        session.show_tasks()

        _chapter("5. The model starts #2 and has a question. The issue waits for the answer.")
        session.update(validation, "in_progress")
        session.run("ask", "2", "Is an unknown key an error, or a warning?")
        _show_issue(validation)

        _chapter("6. A maintainer answers. The label goes, and the model is told.")
        validation.comment(answer := "An error.")
        _show("GitHub", "cyan", [f"maintainer commented on #2: {answer}"])
        session.fire("UserPromptSubmit", "--async", prompt="Any answer?")
        _show_issue(validation)

        _chapter("7. A maintainer reopens #1, and wins: the end of the turn leaves it open.")
        parser.reopen()
        session.fire("UserPromptSubmit", "--async", prompt="Anything new?")
        session.fire("Stop")
        session.show_tasks()
        _show_issue(parser)

    _chapter("That was all in a temporary folder. For real: `tasksync install`, `tasksync init`.")


def _chapter(words: str) -> None:
    say("\n", (words, "bold"))


def _show(who: str, style: str, lines: list[str]) -> None:
    for at, row in enumerate(lines):
        say((f"   {'' if at else who:<8}", style), row)


def _wrapped(text: str) -> list[str]:
    return [part for row in text.split("\n") for part in textwrap.wrap(row, 68)]


def _show_issue(issue: "Issue") -> None:
    _show(
        "GitHub", "cyan", [f"#{issue.number} is {issue.state.lower()}: {', '.join(issue.labels)}"]
    )


class _Session:
    """Plays Claude Code: it commits, edits the task files and fires the hooks."""

    def __init__(self, home: Path, github: "FakeGitHub") -> None:
        self._store = home / "claude" / "tasks" / "demo"
        self._env = {
            **bare_environment(str(home)),
            "PATH": os.environ.get("PATH", os.defpath),
            "PYTHONPATH": os.pathsep.join(sys.path),  # HOME is not the one it was installed in
            "CLAUDE_CONFIG_DIR": str(home / "claude"),
            "GITHUB_GRAPHQL_URL": github.url,
            "GH_TOKEN": github.token,
            "GH_REPO": _REPO,
            "TASKSYNC_TTL": "0",  # so that the story need not wait five minutes
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._checkout = home / "widgets"
        self._checkout.mkdir()
        self.git("init", "-q", "--bare", str(home / "origin.git"))
        self.git("init", "-q", "-b", "main")
        self.git("remote", "add", "origin", str(home / "origin.git"))
        self.git("config", "user.name", "Demo")
        self.git("config", "user.email", "demo@example.invalid")
        self.commit("README.md", "Widgets")
        self.git("push", "-q", "origin", "main")

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], env=self._env, cwd=self._checkout, check=True)

    def commit(self, name: str, message: str) -> None:
        (self._checkout / name).write_text(f"# {message}\n", encoding="utf-8")
        self.git("add", name)
        self.git("commit", "-qm", message)

    def fire(self, name: str, *flags: str, expects_notice: bool = False, **fields: Any) -> None:
        event = {"hook_event_name": name, "session_id": "demo", "cwd": str(self._checkout)}
        output = self._tasksync("hook", *flags, stdin=json.dumps(event | fields))
        answer = json.loads(output or "{}")
        if notice := answer.get("systemMessage"):
            if not expects_notice:
                raise TasksyncError(f"The demo met a failure. {notice}")
            _show("user", "blue", _wrapped(notice))
        if context := answer.get("hookSpecificOutput", {}).get("additionalContext"):
            _show("model", "magenta", _wrapped(context))

    def run(self, *arguments: str) -> None:
        """A command that the model runs with Bash."""
        output = self._tasksync(*arguments, "--session", "demo")
        _show("bash", "yellow", _wrapped(f"$ tasksync {shlex.join(arguments)}\n{output}"))

    def _tasksync(self, *arguments: str, stdin: str = "") -> str:
        return subprocess.run(
            [sys.executable, "-P", "-m", "tasksync", *arguments],
            input=stdin.encode(),
            env=self._env,
            cwd=self._checkout,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout.decode()

    def update(self, issue: "Issue", status: str) -> None:
        path = self._store / f"{issue.number}.json"
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"status": status}))
        call = {"taskId": path.stem, "status": status}
        fields: dict[str, Any] = {"tool_name": "TaskUpdate", "tool_input": call}
        fields["tool_response"] = {"success": True}
        self.fire("PostToolUse", **fields)
        self.fire("PostToolUse", "--async", **fields)

    def show_tasks(self) -> None:
        tasks = [json.loads(path.read_bytes()) for path in sorted(self._store.glob("*.json"))]
        unfinished = {task["id"] for task in tasks if task["status"] != "completed"}
        rows = []
        for task in tasks:
            waits = "".join(f" (blocked by {id})" for id in task["blockedBy"] if id in unfinished)
            rows.append(f"{task['status']:<10} {task['subject']}{waits}")
        _show("tasks", "green", rows)
