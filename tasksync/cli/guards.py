"""The commands of the discipline guards."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

from tasksync import files
from tasksync.cli import results
from tasksync.cli.context import session_id
from tasksync.cli.options import JsonOption, SessionOption, Where
from tasksync.cli.terminal import draw, emit, grid, say
from tasksync.discipline import coordinator, tally
from tasksync.discipline.baseline import rehearse
from tasksync.discipline.programs import BLIND_SPOTS
from tasksync.errors import Misuse
from tasksync.settings import Guards
from tasksync.sync.session.place import work_out


def figures() -> results.Report:
    files.check_format()
    sessions = tally.sessions()
    totals = _by_deed(sessions)
    refusals = [_by_deed([session])["refusal"] for session in sessions]
    names = sorted({tick.release for session in sessions for tick in session})
    return results.Report(
        demands=totals["demand"],
        followed=totals["followed"],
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
    table.add_row("Dispatch", f"{r.demands} demands, {r.followed} followed ({r.follow_rate:.0%})")
    table.add_row("", f"{r.neglect_blocks} Stops blocked for neglect")
    table.add_row("Work window", f"{r.nudges} nudges, {r.refusals_skipped} refusals skipped")
    spread = f"{r.refusals_mean:g} a session, {r.refusals_worst} at worst"
    table.add_row("", f"{r.refusals} refusals: {spread}")
    table.add_row("", f"cannot see: {'; '.join(r.blind_spots)}")
    for one in r.releases:
        shares = f"work in {one.share:.0%} of calls and {one.attempted_share:.0%} of attempts"
        table.add_row(one.release, f"{one.sessions} sessions; {shares}")
    draw(table)


def baseline(
    transcript: Annotated[Path, Argument(exists=True, dir_okay=False, metavar="TRANSCRIPT")],
    as_json: JsonOption = False,
) -> None:
    """Replay a transcript as if the work window had been enforced.

    Example: tasksync baseline session.jsonl --json
    """
    counts = rehearse(str(transcript), _guards())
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
    """Lift the work window's refusal for a while.

    Example: tasksync skip
    """
    files.check_format()
    if not (found := session_id(Where(session=session))):
        raise Misuse("There is no session. Run this inside Claude Code, or give --session ID.")
    coordinator.skip(found, guards := _guards())
    line = f"The work window refuses nothing for {guards.skip_minutes} minutes."
    emit(results.Skip(minutes=guards.skip_minutes), as_json, lambda _: say(line))


def _guards() -> Guards:
    return work_out(os.getcwd()).checked().settings.guards
