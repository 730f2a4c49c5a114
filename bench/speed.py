"""Time whole processes from an installed wheel, each beside its floor: `make bench`."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench.workplace import checkout, environment
from tasksync.sandbox.server import Sandbox

ROOT = Path(__file__).parents[1]
FLOORS = {
    "A": "pass",
    "B": "import anyio, gql.transport.aiohttp, pydantic\nclass M(pydantic.BaseModel): x: int",
}
BODY = ("A line of an issue's body, with `code` and a [link](x) in it.\n" * 34)[:2_048]

# Memory is measured in a grandchild, because a child inherits this process's own peak.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, time.perf_counter() - began, usage.ru_maxrss / 1024, file=sys.stderr)
"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float
    requests: int
    context: int


class Bench:
    def __init__(self, folder: Path, python: str, sandbox: Sandbox) -> None:
        self.folder, self.python, self.sandbox = folder, python, sandbox
        self.env, self.cwd, self.session = environment(folder, sandbox), folder, ""

    def move_in(self, issues: int, settings: str = "") -> None:
        """A new home, in a checkout of a repository with this many issues."""
        repo = self.sandbox.repository(f"acme/r{issues}")
        while len(repo.issues) < issues:
            issue = repo.open(f"Issue {repo.last_number + 1} has a title of ordinary length", BODY)
            issue.blockers += [repo.issues[issue.number - 1]] if issue.number % 5 == 0 else []
        home = self.folder / uuid.uuid4().hex
        self.env, self.cwd = environment(home, self.sandbox), checkout(home / "work", repo.name)
        (self.cwd / ".tasksync.toml").write_text(f"max_tasks = 10000\n{settings}")
        self.session = uuid.uuid4().hex

    def run(self, *arguments: str, stdin: str = "") -> Sample:
        self.sandbox.requests.clear()
        self.sandbox.busy_seconds = 0
        command = [self.python, "-S", "-c", LAUNCHER, self.python, *arguments]
        done = subprocess.run(
            command, input=stdin, env=self.env, cwd=self.cwd, capture_output=True, text=True
        )
        *errors, figures = done.stderr.splitlines()
        status, seconds, megabytes = figures.split()
        if errors or status != "0" or "systemMessage" in done.stdout:
            raise RuntimeError(f"{arguments} failed: {done}")
        answer = json.loads(done.stdout or "{}") if stdin else {}
        context = answer.get("hookSpecificOutput", {}).get("additionalContext", "")
        own = float(seconds) - self.sandbox.busy_seconds
        return Sample(own, float(megabytes), len(self.sandbox.requests), len(context.encode()))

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


class Case(NamedTuple):
    name: str
    floor: str
    runs: int
    sample: Callable[[], Sample]


def cases(b: Bench) -> Iterator[Case]:
    """Each is measured before the next is set up."""
    b.move_in(50)
    b.hook("SessionStart")
    b.hook("Stop")
    yield Case("Prompt, nothing to tell", "A", 60, lambda: b.hook("UserPromptSubmit"))
    yield Case("Its async twin", "A", 60, lambda: b.hook("UserPromptSubmit", "--async"))
    yield Case("Stop, nothing to push", "A", 60, lambda: b.hook("Stop"))

    def stop_after_a_change() -> Sample:
        Path(b.env["CLAUDE_CONFIG_DIR"], "tasks", b.session, "1.json").touch()
        return b.hook("Stop")

    yield Case("Stop, nothing to push, a task file changed", "A", 60, stop_after_a_change)

    def in_a_new_session(event: str) -> Sample:
        b.session = uuid.uuid4().hex
        return b.hook(event)

    b.move_in(0)
    b.hook("SessionStart")
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        yield Case(f"Not opted in: {event}", "A", 60, partial(in_a_new_session, event))

    def stop_after(tool: str, arguments: dict[str, str]) -> Sample:
        b.turn(tool, arguments)
        return b.hook("Stop")

    b.move_in(50, 'discipline = "enforce"')
    b.hook("SessionStart")
    for _ in range(2_500):
        b.turn("Read", {}, "x" * 20_000)
    b.hook("Stop")
    yield Case("Stop with guards, 50 MB seen", "A", 60, partial(stop_after, "Read", {}))
    bash = partial(stop_after, "Bash", {"command": "ls | wc"})
    yield Case("The same, with a new Bash call to parse", "A", 60, bash)

    def first_pull(issues: int) -> Sample:
        b.move_in(issues)
        # A session start gives up after 5 s, which the sandbox alone can take.
        return b.hook("SessionStart") if issues <= 100 else b.hook("UserPromptSubmit", "--async")

    def unchanged_pull() -> Sample:
        store = Path(b.env["CLAUDE_CONFIG_DIR"], "tasks", b.session)
        b.env["TASKSYNC_TTL"], before = "0", store.stat().st_mtime_ns
        sample = b.hook("UserPromptSubmit", "--async")
        if store.stat().st_mtime_ns != before:
            raise RuntimeError("a task file was written")
        return sample

    yield Case("First pull of 100", "B", 15, partial(first_pull, 100))
    yield Case("First pull of 1,000", "B", 15, partial(first_pull, 1_000))
    yield Case("Pull of 1,000, nothing changed", "B", 15, unchanged_pull)
    yield Case("First pull of 10,000", "B", 5, partial(first_pull, 10_000))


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


def main(only: list[str]) -> None:
    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores\n")
    print("| Case | Median | Floor | Ratio | Peak MB | Requests | Context bytes |")
    print("|---" * 7 + "|")
    above = {}
    with tempfile.TemporaryDirectory() as folder, Sandbox() as sandbox:
        bench = Bench(Path(folder), install(Path(folder)), sandbox)
        for name, floor, runs, sample in cases(bench):
            if only and not any(word in name for word in only):
                continue
            pairs = [(bench.run("-c", FLOORS[floor]).seconds, sample()) for _ in range(runs)]
            base, samples = median(pair[0] for pair in pairs), [pair[1] for pair in pairs]
            seconds = median(one.seconds for one in samples)
            above[name] = median(sample.seconds - base for base, sample in pairs)
            _, megabytes, requests, context = map(max, zip(*samples, strict=True))
            times = (
                f"{seconds * 1e3:,.0f} ms | {base * 1e3:,.0f} ms | {seconds / base:.2f} x {floor}"
            )
            print(f"| {name} | {times} | {megabytes:.0f} | {requests} | {context:,} |", flush=True)
    if small := above.get("First pull of 1,000"):
        large = above.get("First pull of 10,000", 0)
        print(
            f"\nAbove B, 10,000 issues cost {large / small:.1f} times what 1,000 do." * bool(large)
        )


if __name__ == "__main__":
    main(sys.argv[1:])
