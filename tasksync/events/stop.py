"""Stop and SessionEnd: the guards, then a push if something can be done now. No context."""

from tasksync.claude.places import store_stamp
from tasksync.claude.task import Task, prefix
from tasksync.errors import TasksyncError
from tasksync.events.event import Answer, Event
from tasksync.events.guarding import guarding, watch
from tasksync.sync import recorder
from tasksync.sync.planner.ties import tie_up
from tasksync.sync.session.seat import Seat
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Home, Local

_AGENTS = ("subagent", "teammate", "workflow", "cloud session")  # not shells or monitors


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    ledger, home, local = seat.ledger, seat.home, Local()
    stamp = store_stamp(ledger.id)
    if home and (ledger.has("journal") or not ledger.is_settled(stamp)):
        local = recorder.harvest(ledger, home, event.text("cwd"))
        if local.journal and not ledger.is_bound():
            ledger.bind(home)
        elif ledger.is_bound() and not ledger.is_settled(stamp):
            ledger.note("settled", stamp)
    seat.place.checked()

    spare: frozenset[int] = frozenset()
    if event.name == "Stop" and seat.place.settings.discipline != "off" and not event.in_subagent:
        with guarding():
            spare = _guard(event, seat, local, answer)
    if home is None:
        return
    if ledger.wards():
        from tasksync.sync.session import wards

        if not (adopted := wards.adopted(ledger, home)):
            ledger.note("wards", [])
        owing = wards.up_to_date(one for one in adopted if recorder.due(one[1], one[0].journal()))
    else:
        adopted, owing = [], []
    if owing or any(entry.issue not in spare for entry in recorder.due(home, local.journal)):
        _push(event, (ledger, home), owing, spare, answer)
    if event.name == "Stop":  # at SessionEnd nobody is looking, so they wait for the next session
        for one, _ in ((ledger, home), *adopted):
            answer.deliver_notices(one)


def _push(
    event: Event,
    own: tuple[Ledger, Home],
    wards: list[tuple[Ledger, Home]],
    spare: frozenset[int],
    answer: Answer,
) -> None:
    from tasksync.events import network
    from tasksync.sync.job import Job
    from tasksync.sync.planner.situation import EVERYTHING, Intent

    jobs = [Job(*own, Intent(pull=event.name == "Stop", writes=EVERYTHING, spare=spare))]
    jobs += [Job(*ward, Intent(pull=False, writes=EVERYTHING)) for ward in wards]
    try:
        network.reconcile(jobs, "needed", network.PUSH, answer)
    except TasksyncError as failure:
        answer.trouble(failure, "What is unpushed is kept, and goes out later.")


def _guard(event: Event, seat: Seat, local: Local, answer: Answer) -> frozenset[int]:
    from tasksync.guards.watch import Stopping

    running = [
        one for one in event.data.get("background_tasks") or () if one["status"] == "running"
    ]
    agents = {one["id"]: one.get("description", "") for one in running if one["type"] in _AGENTS}
    stop = Stopping(
        last_message=event.text("last_assistant_message"),
        continuing=bool(event.data.get("stop_hook_active")),
        agents=agents,
        pending=len(agents) < len(running) or bool(event.data.get("session_crons")),
    )
    ruling = watch(event, seat).at_stop(stop, _closing(seat, local))
    answer.refusal = ruling.block and f"tasksync: {ruling.block}"
    answer.notices += ruling.notices
    return ruling.spare


def _closing(seat: Seat, local: Local) -> dict[int, Task]:
    """The completed main tasks of open issues. The store may have been wiped of them."""
    ties = tie_up(local, seat.home.repo).values() if seat.home and local.journal else ()
    return {
        tie.number: tie.task
        or Task(tie.record.task, f"{prefix(tie.number)} {tie.record.title}", status="completed")
        for tie in ties
        if tie.account().completion
    }
