"""A user's machine in a temporary folder, with a stand-in for Claude Code at the keyboard."""

import copy
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

from tests.support import system

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
COMMAND = BIN / "tasksync"
REPO = "acme/widgets"


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Said(NamedTuple):
    """A hook's answer."""

    model: str = ""
    user: str = ""
    refusal: str = ""

    @classmethod
    def of(cls, out):
        answer = json.loads(out or "{}")
        specific = answer.get("hookSpecificOutput", {})
        refusal = answer.get("reason") or specific.get("permissionDecisionReason", "")
        return cls(specific.get("additionalContext", ""), answer.get("systemMessage", ""), refusal)


NOTHING = Said()


class Desk:
    def __init__(self, folder, github, forker=None):
        self.github, self._forker = github, forker
        self.home = folder / "home"
        self.config, self.project = self.home / ".claude", self.home / "project"
        self.state = self.config / "tasksync"
        for one in (self.config, self.project):
            one.mkdir(parents=True, exist_ok=True)
        self.cwd, self.session = self.project, "session-one"
        self.env = {
            **system.environment(self.home, BIN),
            "LANG": "C.UTF-8",
            "CLAUDE_CONFIG_DIR": str(self.config),
            "CLAUDE_PID": str(os.getpid()),
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "GITHUB_GRAPHQL_URL": github.url,
            "GH_TOKEN": github.token,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.repo = self.clone(self.project, REPO)

    def clone(self, folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-qb", "main", cwd=folder)
        self.git("remote", "add", "origin", f"https://github.com/{name}.git", cwd=folder)
        repo = self.github.repository(name)
        repo.add_label("tasklist")
        repo.add_label("in-progress")
        return repo

    def git(self, *arguments, cwd=None):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *who, *arguments],
            cwd=cwd or self.cwd,
            env=self.env,
            check=True,
            capture_output=True,
        )

    def other(self, session, cwd=None, **env):
        """Another session on the same machine."""
        twin = copy.copy(self)
        twin.session, twin.cwd, twin.env = session, cwd or self.cwd, self.env | env
        return twin

    def settings(self, text):
        (self.config / "tasksync.toml").write_text(text)

    def open(self, count=1, **fields):
        """They are a minute old, since one from the second of a read is read again."""
        first, fields = self.repo.last_number + 1, {"age": 60} | fields
        return [self.repo.open(f"Issue {first + n}", **fields) for n in range(count)]

    # Running tasksync

    def run(self, *arguments, stdin=b"", cold=False, **env):
        env = {name: value for name, value in (self.env | env).items() if value is not None}
        arguments = list(map(str, arguments))
        if self._forker and not cold:
            done = self._forker.run(arguments, stdin, env, self.cwd)
        else:
            command = [COMMAND, *arguments]
            done = subprocess.run(command, input=stdin, env=env, cwd=self.cwd, capture_output=True)
        ran = Ran(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert self.github.token not in ran.out + ran.err
        assert "Traceback" not in ran.err, ran.err
        return ran

    def cli(self, *arguments, code=0, **env):
        """A command as the model would run it, inside the session."""
        ran = self.run(*arguments, **{"CLAUDE_CODE_SESSION_ID": self.session} | env)
        assert ran.code == code, ran
        return ran

    def event(self, name, **fields):
        common = {"session_id": self.session, "cwd": str(self.cwd), "prompt_id": uuid.uuid4().hex}
        transcript = {"transcript_path": str(self.transcript)}
        return json.dumps({**common, **transcript, "hook_event_name": name, **fields}).encode()

    def hook(self, name, *flags, **fields):
        ran = self.run("hook", *flags, stdin=self.event(name, **fields))
        bug = self.state / "last-error.txt"
        assert not bug.exists(), bug.read_text()
        assert (ran.code, ran.err) == (0, "")
        return Said.of(ran.out)

    # What Claude Code does

    def start(self, source="startup"):
        return self.hook("SessionStart", source=source)

    def prompt(self, text="go on", **fields):
        return self.hook("UserPromptSubmit", prompt=text, **fields)

    def refresh(self):
        """The async hook beside a prompt."""
        return self.hook("UserPromptSubmit", "--async", prompt="go on")

    def pull(self):
        """Fetch now, and return what the next prompt then says."""
        self.cli("pull")
        return self.prompt()

    def stop(self, **fields):
        return self.hook("Stop", **fields)

    def end(self):
        return self.hook("SessionEnd", reason="other")

    def bash(self, command, event="PostToolUse", **fields):
        return self.hook(event, tool_name="Bash", tool_input={"command": command}, **fields)

    def update(self, task_id, status=None, *, background=True, **changes):
        """TaskUpdate: the write, the hook, and the async hook beside it."""
        changes |= {"status": status} if status else {}
        if status == "deleted":
            self.path(task_id).unlink()
        else:
            self.edit(task_id, **changes)
        fields = self.update_event(task_id, **changes)
        said = self.hook("PostToolUse", **fields)
        later = self.hook("PostToolUse", "--async", **fields) if background else NOTHING
        return said._replace(model="\n".join(filter(None, (said.model, later.model))))

    def update_event(self, task_id, **changes):
        call = {"taskId": str(task_id), **changes}
        response = {"success": True, "taskId": str(task_id), "updatedFields": list(changes)}
        return {"tool_name": "TaskUpdate", "tool_input": call, "tool_response": response}

    def finish(self, task_id):
        self.update(task_id, "completed", background=False)
        return self.stop()

    def edit(self, task_id, **changes):
        """Change a task with no hook."""
        task = self.task(task_id)
        changes["metadata"] = task.get("metadata", {}) | changes.get("metadata", {})
        self.path(task_id).write_text(json.dumps(task | changes))

    def create(self, subject, task_id=None, **fields):
        self.store.mkdir(parents=True, exist_ok=True)
        mark = self.store / ".highwatermark"
        taken = [0, *map(int, self.tasks()), int(mark.read_text()) if mark.exists() else 0]
        task_id = str(task_id or max(taken) + 1)
        task = {"id": task_id, "subject": subject, "description": "", "status": "pending"}
        self.path(task_id).write_text(json.dumps(task | {"blocks": [], "blockedBy": []} | fields))
        return task_id

    def wipe(self):
        for task_id in self.tasks():
            self.path(task_id).unlink()

    # What is on disk

    @property
    def store(self):
        return self.config / "tasks" / self.env.get("CLAUDE_CODE_TASK_LIST_ID", self.session)

    @property
    def transcript(self):
        return self.config / "projects" / f"{self.session}.jsonl"

    def path(self, task_id):
        return self.store / f"{task_id}.json"

    def task(self, task_id):
        return json.loads(self.path(task_id).read_bytes())

    def tasks(self):
        ids = sorted((p.stem for p in self.store.glob("[0-9]*.json")), key=int)
        return {task_id: self.task(task_id) for task_id in ids}

    def statuses(self):
        return {int(task_id): task["status"] for task_id, task in self.tasks().items()}

    def requests(self):
        """The names of the operations sent since this was last asked."""
        names = [request.name for request in self.github.requests]
        self.github.requests.clear()
        return names


def a_minute_passes(issue):
    """GitHub's times have whole seconds, and a quick machine does a lot within one."""
    for event in issue.timeline:
        event.at -= 60
    issue.updated_at -= 60


def contents(folder):
    """Every file under a folder, with what would show a rewrite."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path: (path.stat().st_ino, path.stat().st_mtime_ns, path.read_bytes()) for path in files
    }
