"""The commands of the discipline guards."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

from tasksync import migrate
from tasksync.cli import results
from tasksync.cli.context import session_id
from tasksync.cli.options import JsonOption, SessionOption, Where
from tasksync.cli.terminal import draw, emit, grid, say
from tasksync.errors import UsageError
from tasksync.guards import tally, work_window
from tasksync.guards.programs import BLIND_SPOTS
from tasksync.guards.stop_rules import STOP_GUARDS
from tasksync.guards.work_window import rehearse
from tasksync.lists.project import work_out
from tasksync.settings import Guards
from tasksync.text.wording import counted


def figures() -> results.Report:
    migrate.bring_up_to_date()
    sessions = tally.sessions()
    totals = _by_deed(sessions)
    refusals = [_by_deed([session])["refusal"] for session in sessions]
    names = sorted({tick.release for session in sessions for tick in session})
    return results.Report(
        # `untracked` blocks no more, but the stored counts may still have its blocks.
        blocks={guard: totals[guard] for guard in (*STOP_GUARDS, "untracked")},
        unproven=totals["unproven"],
        demands=totals["demand"],
        followed=totals["followed"],
        ignored=totals["ignored"],
        follow_rate=_share(totals["followed"], totals["demand"]),
        neglect_blocks=totals["neglect"],
        nudges=totals["nudge"],
        refusals=totals["refusal"],
        refusals_mean=_share(totals["refusal"], len(sessions)),
        refusals_worst=max(refusals, default=0),
        refusals_skipped=totals["skipped"],
        blind_spots=list(BLIND_SPOTS),
        releases=[_release(name, sessions) for name in names],
    )


def _by_deed(sessions: list[Counter[tally.Tick]], release: str = "") -> Counter[str]:
    ticks = (tick for session in sessions for tick in session.elements())
    return Counter(tick.deed for tick in ticks if release in ("", tick.release))


def _release(name: str, sessions: list[Counter[tally.Tick]]) -> results.Release:
    counts = _by_deed(sessions, name)
    work, calls, blocks = counts["work"], counts["call"], counts["refusal"]
    return results.Release(
        release=name,
        sessions=sum(any(tick.release == name for tick in session) for session in sessions),
        share=_share(work, calls),
        attempted_share=_share(work + blocks, calls + blocks),
    )


def _share(part: int, whole: int) -> float:
    return round(part / whole, 3) if whole else 0.0


def report(as_json: JsonOption = False) -> None:
    """Show whether the discipline guards help.

    Example: tasksync report --json
    """
    emit(figures(), as_json, _render)


def _render(r: results.Report) -> None:
    table = grid("", "")
    table.add_row("Stops blocked", ", ".join(f"{guard} {n}" for guard, n in r.blocks.items()))
    table.add_row("Evidence", f"{counted(r.unproven, 'task')} left completed with no passing check")
    followed = f"{r.followed} followed by a launch ({r.follow_rate:.0%}), {r.ignored} ignored"
    table.add_row("Dispatch", f"{counted(r.demands, 'demand')}, {followed}")
    spread = f"{r.refusals_mean:g} a session, {r.refusals_worst} at worst"
    refusals = f"{counted(r.refusals, 'refusal')} ({spread}), {r.refusals_skipped} skipped"
    table.add_row("Work window", f"{counted(r.nudges, 'nudge')}, {refusals}")
    table.add_row("", f"It cannot see {'; '.join(r.blind_spots)}.")
    for one in r.releases:
        shares = f"{one.share:.0%} of Bash calls changed state, {one.attempted_share:.0%} tried to"
        table.add_row(f"Release {one.release}", f"{counted(one.sessions, 'session')}: {shares}")
    draw(table)


def baseline(
    transcript: Annotated[Path, Argument(exists=True, dir_okay=False, metavar="TRANSCRIPT")],
    as_json: JsonOption = False,
) -> None:
    """Replay a transcript as if the work window had been enforced.

    Example: tasksync baseline session.jsonl --json
    """
    counts = rehearse(str(transcript), _guards())
    if not counts["row"]:
        raise UsageError(
            f"{transcript} has no messages. Give a .jsonl file from Claude Code's projects/."
        )
    # A refused call that did run is in the recorded counts already.
    extra = counts["refusal"] - counts["refused_call"]
    result = results.Baseline(
        calls=counts["call"],
        work=counts["work"],
        share=_share(counts["work"], counts["call"]),
        attempted_share=_share(counts["work"] + extra, counts["call"] + extra),
        would_nudge=counts["nudge"],
        would_block=counts["refusal"],
    )
    line = (
        f"{result.work} of {result.calls} Bash calls changed state ({result.share:.0%}). "
        f"The window would have nudged {result.would_nudge} and refused {result.would_block}."
    )
    emit(result, as_json, lambda _: say(line))


def skip(session: SessionOption = "", as_json: JsonOption = False) -> None:
    """Stop the work window guard from refusing Bash calls, for 15 minutes by default.

    Example: tasksync skip
    """
    migrate.bring_up_to_date()
    if not (found := session_id(Where(session=session))):
        raise UsageError("There is no session. Run this inside Claude Code, or give --session ID.")
    work_window.skip(found, guards := _guards())
    line = f"The work window refuses nothing for {guards.skip_minutes} minutes."
    emit(results.Skip(minutes=guards.skip_minutes), as_json, lambda _: say(line))


def _guards() -> Guards:
    return work_out(os.getcwd()).checked().settings.guards
