"""tasksync's own time, as a multiple of the least that such a process could take."""

import uuid
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.rig import Bench, Row, Sample

COLUMNS = ("Median", "Floor", "Ratio", "Peak MB", "Requests", "Context bytes")
FLOORS = {
    "A": "pass",
    "B": "import anyio, gql.transport.aiohttp, pydantic\nclass M(pydantic.BaseModel): x: int",
}

Sampler = Callable[[], Sample]


def _pairs(b: Bench, sample: Sampler, floor: str, runs: int) -> list[tuple[float, Sample]]:
    return [(b.run("-c", FLOORS[floor]).seconds, sample()) for _ in range(runs)]


def _summary(
    pairs: list[tuple[float, Sample]], floor: str
) -> tuple[tuple[str, ...], float, Sample]:
    """The cells, the ratio, and the worst of each figure."""
    base, seconds = median(one for one, _ in pairs), median(one.seconds for _, one in pairs)
    worst = Sample(*map(max, zip(*(one for _, one in pairs), strict=True)))
    times = (f"{seconds * 1e3:,.0f} ms", f"{base * 1e3:,.0f} ms", f"{seconds / base:.2f} x {floor}")
    rest = (f"{worst.megabytes:.0f}", str(worst.requests), f"{worst.context:,}")
    return times + rest, seconds / base, worst


def against(
    floor: str, most: float, prepare: Callable[[Bench], Sampler], runs: int = 30, requests: int = 0
) -> Callable[[Bench], Row]:
    def measure(b: Bench) -> Row:
        cells, ratio, worst = _summary(_pairs(b, prepare(b), floor, runs), floor)
        target = f"{most} x {floor}, {requests or 'no'} request{'s' * (requests > 1)}"
        return Row(cells, target, ratio <= most and worst.requests <= requests)

    return measure


def _settle(b: Bench, settings: str = "") -> None:
    b.move_in(50, settings)
    b.hook("SessionStart")
    b.hook("Stop")


def quiet(*event: str) -> Callable[[Bench], Sampler]:
    def prepare(b: Bench) -> Sampler:
        _settle(b)
        return partial(b.hook, *event)

    return prepare


def stop_after_a_change(b: Bench) -> Sampler:
    def sample() -> Sample:
        (b.store / "1.json").touch()
        return b.hook("Stop")

    _settle(b)
    return sample


def stop_after_an_edit(b: Bench) -> Sampler:
    def sample() -> Sample:
        with (b.store / "1.json").open("a") as file:
            file.write(" ")
        return b.hook("Stop")

    _settle(b)
    return sample


def starting_a_task(b: Bench) -> Sampler:
    def sample() -> Sample:
        call = {"taskId": "1", "status": "in_progress"}
        taken = b.hook("PreToolUse", tool_name="TaskUpdate", tool_input=call)
        b.set_status(1, "pending")
        return taken

    _settle(b)
    return sample


def not_opted_in(event: str) -> Callable[[Bench], Sampler]:
    def prepare(b: Bench) -> Sampler:
        b.move_in(0)
        b.hook("SessionStart")
        return lambda: b.another().hook(event)

    return prepare


def guarded(tool: str, **arguments: str) -> Callable[[Bench], Sampler]:
    def prepare(b: Bench) -> Sampler:
        def sample() -> Sample:
            b.turn(tool, arguments)
            return b.hook("Stop")

        _settle(b, 'discipline = "enforce"')
        for _ in range(2_500):
            b.turn("Read", {}, "x" * 20_000)
        b.hook("Stop")
        return sample

    return prepare


def _first_pull(b: Bench, issues: int) -> Sample:
    b.move_in(issues)
    # A session start stops after 5 s, which the fake GitHub alone can take.
    return b.hook("SessionStart") if issues <= 100 else b.hook("UserPromptSubmit", "--async")


def first_pull(issues: int) -> Callable[[Bench], Sampler]:
    return lambda b: partial(_first_pull, b, issues)


def command_line_pull(b: Bench) -> Sampler:
    def sample() -> Sample:
        b.move_in(100)
        return b.run("-m", "tasksync", "pull", "--session", uuid.uuid4().hex)

    return sample


def unchanged_pull(b: Bench) -> Sampler:
    def sample() -> Sample:
        before = b.store.stat().st_mtime_ns
        taken = b.hook("UserPromptSubmit", "--async")
        if b.store.stat().st_mtime_ns != before:
            raise RuntimeError("a task file was written")
        return taken

    _first_pull(b, 1_000)
    b.env["TASKSYNC_TTL"] = "0"
    return sample


def ten_times_as_many(b: Bench) -> Row:
    small, large = (_pairs(b, first_pull(n)(b), "B", runs) for n, runs in ((1_000, 3), (10_000, 1)))
    above = [median(one.seconds - base for base, one in pairs) for pairs in (small, large)]
    (seconds, base, ratio, *rest), _, worst = _summary(large, "B")
    growth = above[1] / above[0]
    cells = (seconds, base, f"{ratio}; {growth:.1f} times 1,000", *rest)
    return Row(cells, "Above B, 12 times 1,000; 400 MB", growth <= 12 and worst.megabytes <= 400)


CASES = {
    "Prompt, nothing to tell": against("A", 1.5, quiet("UserPromptSubmit")),
    "The async hook beside a prompt": against("A", 1.5, quiet("UserPromptSubmit", "--async")),
    "Stop, nothing to send": against("A", 1.5, quiet("Stop")),
    "Stop, a task file changed: its time": against("A", 2.5, stop_after_a_change),
    "Stop, a task file changed: its content": against("A", 3, stop_after_an_edit),
    "Before a TaskUpdate that starts a task": against("B", 1.5, starting_a_task, 7, requests=1),
    **{
        f"Not opted in: {event}": against("A", 2.5, not_opted_in(event))
        for event in ("SessionStart", "UserPromptSubmit", "Stop")
    },
    "Stop with guards, 50 MB seen": against("A", 4, guarded("Read")),
    "Stop with guards and a new Bash call": against("A", 4, guarded("Bash", command="ls | wc")),
    "First pull of 100": against("B", 1.5, first_pull(100), 7, requests=1),
    "Pull of 100 from the command line": against("B", 1.4, command_line_pull, 7, requests=1),
    "First pull of 1,000": against("B", 2.5, first_pull(1_000), 3, requests=10),
    "Pull of 1,000, nothing changed": against("B", 2.5, unchanged_pull, 3, requests=10),
    "First pull of 10,000": ten_times_as_many,
}
