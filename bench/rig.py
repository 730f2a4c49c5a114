"""Run whole processes of an installed wheel, in a throwaway home, against the fake GitHub."""

import copy
import json
import resource
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from bench.workplace import checkout, environment
from tests.support.github.server import FakeGitHub

ROOT = Path(__file__).parents[1]
BODY = ("A line of an issue's body, with `code` and a [link](x) in it.\n" * 34)[:2_048]

# Memory is measured in a grandchild, because a child inherits this process's own peak.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, time.perf_counter() - began, usage.ru_maxrss / 1024, file=sys.stderr)
"""


class Row(NamedTuple):
    """What a case found."""

    cells: tuple[str, ...]
    target: str
    met: bool


class Sample(NamedTuple):
    seconds: float  # less the time that the fake GitHub took
    elapsed: float
    megabytes: float
    requests: int
    context: int


class Bench:
    def __init__(self, folder: Path, python: str, github: FakeGitHub) -> None:
        self.folder, self.python, self.github = folder, python, github
        self.env, self.cwd, self.session = environment(folder, github), folder, ""
        self.strict = True  # a notice to the user means that the case went wrong

    def move_in(self, issues: int, settings: str = "", name: str = "") -> None:
        """A new home, in a checkout of a repository with this many issues.

        A case that changes the repository gives it a name, so that no other case gets it.
        """
        self.repo = repo = self.github.repository(f"acme/{name or f'r{issues}'}")
        while len(repo.issues) < issues:
            title = f"Issue {repo.last_number + 1} has a title of ordinary length"
            issue = repo.open(title, BODY, age=86_400 - repo.last_number)
            issue.blockers += [repo.issues[issue.number - 1]] if issue.number % 5 == 0 else []
        home = self.folder / uuid.uuid4().hex
        self.env, self.cwd = environment(home, self.github), checkout(home / "work", repo.name)
        (self.cwd / ".tasksync.toml").write_text(f"max_tasks = 10000\n{settings}")
        self.session = uuid.uuid4().hex

    def another(self) -> Self:
        """Another session in the same checkout."""
        twin = copy.copy(self)
        twin.session = uuid.uuid4().hex
        return twin

    @property
    def store(self) -> Path:
        return Path(self.env["CLAUDE_CONFIG_DIR"], "tasks", self.session)

    def tasks(self) -> list[dict[str, Any]]:
        return [json.loads(path.read_bytes()) for path in self.store.glob("[0-9]*.json")]

    def set_status(self, task: int, status: str, *, background: bool = False) -> None:
        """TaskUpdate: the write, the hook after it and, if asked, the async hook beside that."""
        path = self.store / f"{task}.json"
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"status": status}))
        call = {
            "tool_name": "TaskUpdate",
            "tool_input": {"taskId": str(task), "status": status},
            "tool_response": {"success": True, "taskId": str(task), "updatedFields": ["status"]},
        }
        self.hook("PostToolUse", **call)
        if background:
            self.hook("PostToolUse", "--async", **call)

    def run(self, *arguments: str, stdin: str = "") -> Sample:
        self.github.requests.clear()
        self.github.busy_seconds = 0
        command = [self.python, "-S", "-c", LAUNCHER, self.python, *arguments]
        done = subprocess.run(
            command, input=stdin, env=self.env, cwd=self.cwd, capture_output=True, text=True
        )
        *errors, figures = done.stderr.splitlines()
        status, seconds, megabytes = figures.split()
        if errors or status != "0" or (self.strict and "systemMessage" in done.stdout):
            raise RuntimeError(f"{arguments} failed: {done}")
        answer = json.loads(done.stdout or "{}") if stdin else {}
        context = answer.get("hookSpecificOutput", {}).get("additionalContext", "")
        own = float(seconds) - self.github.busy_seconds
        return Sample(
            own, float(seconds), float(megabytes), len(self.github.requests), len(context.encode())
        )

    def hook(self, name: str, *flags: str, **fields: Any) -> Sample:
        where = {"cwd": str(self.cwd), "transcript_path": str(self.transcript)}
        event = {"hook_event_name": name, "session_id": self.session, **where, **fields}
        command = ("-P", "-E", "-m", "tasksync", "hook", "--via=user", *flags)
        return self.run(*command, stdin=json.dumps(event))

    @property
    def transcript(self) -> Path:
        return self.cwd.parent / "transcript.jsonl"

    def turn(self, tool: str, arguments: dict[str, str], output: str = "") -> None:
        id = uuid.uuid4().hex
        blocks = {
            "assistant": {"type": "tool_use", "id": id, "name": tool, "input": arguments},
            "user": {"type": "tool_result", "tool_use_id": id, "content": output},
        }
        with self.transcript.open("a") as file:
            for kind, block in blocks.items():
                print(json.dumps({"type": kind, "message": {"content": [block]}}), file=file)


def cpu_of(act: Callable[[], object]) -> float:
    """The CPU time of the processes that it starts."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    act()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def install(folder: Path) -> str:
    python = str(folder / "venv/bin/python")
    for command in (
        (sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(folder)),
        (sys.executable, "-m", "venv", "--without-pip", str(folder / "venv")),
    ):
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "-q")
    subprocess.run([*pip, *folder.glob("*.whl")], check=True, capture_output=True)
    return python
