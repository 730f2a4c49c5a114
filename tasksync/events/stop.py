"""Stop and SessionEnd: the guards, then a push if something can be done now. No context."""

from tasksync.claude.places import store_stamp
from tasksync.claude.task import Task
from tasksync.errors import Trouble
from tasksync.events.event import Answer, Event
from tasksync.events.guarding import guarding, watch
from tasksync.sync import journal
from tasksync.sync.ledger import Ledger
from tasksync.sync.seat import Seat
from tasksync.sync.state import Home, World
from tasksync.sync.ties import prefix, tie_up


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    ledger, home, world = seat.ledger, seat.home, World()
    if home:
        stamp = store_stamp(ledger.id)
        world = journal.harvest(ledger, home, event.text("cwd"))
        if world.journal and not ledger.is_bound():
            ledger.bind(home)
        elif ledger.is_bound():
            ledger.note("settled", stamp)
    seat.place.checked()

    spare: frozenset[int] = frozenset()
    if event.name == "Stop" and seat.place.settings.discipline != "off" and not event.in_subagent:
        with guarding():
            spare = _guard(event, seat, world, answer)
    if home is None:
        return
    wards = ledger.wards()
    try:
        _push(event, ledger, home, world, wards, spare, answer)
    except Trouble as trouble:
        answer.trouble(trouble, "What is unpushed is kept, and goes out later.")
    if event.name == "Stop":  # at SessionEnd nobody is looking, so they wait for the next session
        for one in (ledger, *wards):
            answer.deliver_notices(one)
        if wards:
            ledger.note("wards", [ward.id for ward in wards if ward.has("journal")])


def _push(
    event: Event,
    ledger: Ledger,
    home: Home,
    world: World,
    wards: list[Ledger],
    spare: frozenset[int],
    answer: Answer,
) -> None:
    homes = [(ward, theirs) for ward in wards if (theirs := ward.home()) and theirs.is_orphan()]
    owing = [(ward, theirs) for ward, theirs in homes if journal.due(theirs, ward.journal())]
    if not owing and all(entry.issue in spare for entry in journal.due(home, world.journal)):
        return
    from tasksync.events import network
    from tasksync.sync.situation import EVERYTHING, Intent

    own = Intent(pull=event.name == "Stop", writes=EVERYTHING, spare=spare)
    work = [(ledger, home, own), *((*ward, Intent(False, EVERYTHING)) for ward in owing)]
    network.reconcile(work, "needed", network.PUSH, answer)


def _guard(event: Event, seat: Seat, world: World, answer: Answer) -> frozenset[int]:
    from tasksync.discipline.watch import Stopping

    running = [
        one for one in event.data.get("background_tasks") or () if one["status"] == "running"
    ]
    agents = {one["id"]: one.get("description", "") for one in running if one["type"] != "shell"}
    stop = Stopping(
        last_message=event.text("last_assistant_message"),
        continuing=bool(event.data.get("stop_hook_active")),
        agents=agents,
        pending=len(agents) < len(running) or bool(event.data.get("session_crons")),
    )
    ruling = watch(event, seat).at_stop(stop, _closing(seat, world))
    answer.refusal = ruling.block and f"tasksync: {ruling.block}"
    answer.notices += ruling.notices
    return ruling.spare


def _closing(seat: Seat, world: World) -> dict[int, Task]:
    """The completed main tasks of open issues. The store may have been wiped of them."""
    ties = tie_up(world, seat.home.repo).values() if seat.home and world.journal else ()
    return {
        tie.number: tie.task
        or Task(tie.record.task, f"{prefix(tie.number)} {tie.record.title}", status="completed")
        for tie in ties
        if tie.account().completion
    }
