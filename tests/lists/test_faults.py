"""Real processes: kills, a full disk, and state that is damaged, old or from a newer release."""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tasksync import files
from tests.support.desk import NOTHING, ROOT, contents

# Runs the hook in a fork, which is sent SIGKILL just before its nth change to the disk.
VICTIM = """
import io, json, os, signal, sys
from tasksync.__main__ import main
from tasksync.github import client
sys.path.append(sys.argv[1])
from tests.support.forker import warm_up
warm_up()
client.WRITE_GAP = 0
for line in sys.stdin:
    left, event, flags = json.loads(line)
    if pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    def audit(name, arguments):
        global left
        writes = name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or name in ("os.rename", "os.remove", "os.mkdir", "os.rmdir"):
            if (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.stdin, sys.stdout = io.TextIOWrapper(io.BytesIO(event.encode())), io.StringIO()
    sys.argv = ["tasksync", "hook", *flags]
    sys.addaudithook(audit)
    main()
"""


@pytest.fixture
def survives(desk):
    """Run a hook that is killed before its nth change to the disk, unless it ends first."""
    desk.env["TASKSYNC_TTL"] = "0"
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": desk.env}

    def run(changes, event, *flags):
        print(json.dumps([changes, event.decode(), flags]), file=victim.stdin, flush=True)
        code = int(victim.stdout.readline())
        for path in (*desk.config.glob("tasks/*/[0-9]*.json"), *desk.state.rglob("[!.]*.json")):
            json.loads(path.read_bytes())
        for lock in desk.config.glob("tasks/*/*.*.lock"):  # as if ten seconds had passed
            os.utime(lock, (1, 1))
        assert code in (0, -signal.SIGKILL)
        return code == 0

    with subprocess.Popen([sys.executable, "-c", VICTIM, ROOT], cwd=desk.cwd, **options) as victim:
        yield run


def test_200_kills_leave_no_torn_file_lost_update_or_stuck_lock(desk, survives):
    chance, kills, round = random.Random(1), 0, 0

    def kills_until_it_ends(latest, name, *flags):
        for count in range(200):
            if survives(chance.randrange(latest), desk.event(name), *flags):
                return count
        pytest.fail("The hook never got to its end: is a lock stuck?")

    desk.settings("max_closes = 1000")
    desk.start()
    while kills < 200:
        round += 1
        issue, _ = desk.open(2)
        for other in list(desk.repo.issues.values())[-5:]:
            other.retitle(f"Round {round}")
        kills += kills_until_it_ends(40, "UserPromptSubmit", "--async")
        description = f"{desk.task(issue.number)['description']}\nnote-{round}-"
        desk.update(
            issue.number,
            "completed",
            description=description,
            metadata={"mine": round},
            background=False,
        )
        kills += kills_until_it_ends(45, "Stop")
        assert (issue.state, desk.task(issue.number)["metadata"]["mine"]) == ("CLOSED", round)
        assert re.findall(r"note-\d+-", " ".join(issue.comments)) == [f"note-{round}-"]
        desk.repo.issues[issue.number + 1].delete()

    assert [name for name, _ in desk.github.applied].count("closeIssue") == round
    desk.cli("sync")
    desk.cli("sync", "--dry-run", "--exit-code")
    assert list(desk.store.glob("*.*.lock")) == []


def test_a_kill_during_a_carry_leaves_no_journal_without_its_home(desk, survives, tmp_path):
    """Such a list would forget its endpoint and its settings."""
    desk.open()
    desk.start()
    desk.update(1, "in_progress", background=False)
    shutil.copytree(desk.config, tmp_path / "before")
    clear, moved = desk.other("cleared").event("SessionStart", source="clear"), 0
    for changes in itertools.count(10):
        survives(changes, clear)
        if list(desk.state.glob("lists/cleared/journal/[0-9]*")):
            assert (desk.state / "lists/cleared/home.json").exists()
            if (moved := moved + 1) == 3:
                break
        assert changes < 100, "the journal never moved"
        shutil.rmtree(desk.config)
        shutil.copytree(tmp_path / "before", desk.config)


def test_a_full_disk_changes_no_task_and_loses_nothing(desk, mount):
    mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", desk.config)
    first, second = desk.open(2)
    desk.start()
    desk.edit(1, status="completed")
    second.retitle("New")
    with contextlib.suppress(OSError), open(desk.config / "ballast", "wb", buffering=0) as file:
        while file.write(b"x" * 4096):
            pass
    before = contents(desk.store)
    assert (
        "No space left" in desk.hook("PostToolUse", **desk.update_event(1, status="completed")).user
    )
    assert "No space left" in desk.cli("sync", code=1).err
    assert (desk.stop().refusal, contents(desk.store), desk.github.applied) == ("", before, [])

    (desk.config / "ballast").unlink()
    desk.cli("sync")
    assert (first.state, desk.task(2)["subject"]) == ("CLOSED", "[gh#2] New")


def test_a_read_only_state_folder_is_told_and_outlived(desk, mount):
    (issue,) = desk.open()
    desk.start()
    mount("--bind", desk.state, desk.state)
    mount("-o", "remount,bind,ro", desk.state)
    assert "Read-only" in desk.update(1, "completed").user
    assert desk.stop() == NOTHING
    mount("-o", "remount,bind,rw", desk.state)
    desk.stop()
    assert issue.state == "CLOSED"


@pytest.mark.parametrize("rubbish", ['{"rec', '{"records": [1], "repo": 5}'])
@pytest.mark.parametrize("heir", [False, True])
def test_corrupt_state_is_set_aside_and_readable_work_is_kept(desk, rubbish, heir):
    first, _, _ = desk.open(3)
    desk.start()
    desk.update(1, "completed")
    desk.update(2, "in_progress", background=False)
    desk.path(1).unlink()
    for path in desk.state.rglob("*.json"):
        if not path.name.endswith("-completed.json"):
            path.write_text(rubbish)
    said = desk.other("heir").start() if heir else desk.stop()
    assert "set aside" in said.user
    assert first.state == "CLOSED"
    assert [path.read_text() for path in desk.state.rglob("*.damaged")] == [rubbish] * 2
    desk.cli("sync")
    assert desk.statuses() == {2: "in_progress", 3: "pending"}


def test_state_of_format_1_opens_whole(desk):
    """Never change this fixture. A later format adds its own, and must still pass this."""
    for path in (fixture := ROOT / "tests/fixtures/state-1").rglob("*"):
        if path.is_file():
            (target := desk.config / path.relative_to(fixture)).parent.mkdir(
                parents=True, exist_ok=True
            )
            target.write_text(path.read_text().replace("/home/dev", str(desk.home)))
    desk.repo.id = "R_1"
    held, wiped, noted, closed, _ = desk.open(5)
    held.pulls[9] = "OPEN"
    closed.close()
    noted.label("in-progress", by="you")

    assert "4 open issues" in desk.start("resume").model
    assert desk.stop() == NOTHING
    assert (held.state, wiped.state, "A note" in noted.comments[0]) == ("OPEN", "CLOSED", True)
    desk.update(3, "pending")
    assert noted.labels == ["tasklist"]
    assert [entry["action"] for entry in desk.cli("log", "--json").json["entries"]][:2] == [
        "label",
        "close",
    ]
    assert desk.cli("report", "--json").json["blocks"]["neglect"] == 1
    assert not list(desk.state.rglob("*.damaged"))


def test_state_from_a_newer_release_is_left_alone(desk):
    desk.open()
    desk.start()
    (desk.state / "format").write_text(str(files.FORMAT + 1))
    before = contents(desk.state)
    assert "Upgrade tasksync" in desk.start("resume").user
    assert "Upgrade tasksync" in desk.cli("sync", code=3).err
    desk.finish(1)
    assert (contents(desk.state), desk.github.applied) == (before, [])


def test_state_is_private_and_pruned_unless_it_holds_work(desk):
    desk.open(2)
    owing, idle = desk.other("owing"), desk.other("idle")
    for one in (owing, idle):
        one.start()
    owing.update(1, "completed")
    unseen = desk.other("unseen")
    unseen.start(), unseen.end(), unseen.edit(2, status="completed")
    (desk.state / "runs/a-run").mkdir(parents=True)
    for n in range(2_000):
        shutil.copytree(desk.state / "sessions/idle", desk.state / f"sessions/old-{n}")
    (desk.state / "pruned.json").unlink()
    for path in desk.state.rglob("*"):
        os.utime(path, (1, 1))
    desk.start()
    assert sorted(os.listdir(desk.state / "lists")) == ["owing", desk.session, "unseen"]
    assert [os.listdir(desk.state / area) for area in ("runs", "records", "shelved")] == [[]] * 3
    assert desk.repo.issues[2].state == "CLOSED"
    assert (os.listdir(desk.state / "sessions"), desk.state.stat().st_mode & 0o777) == (
        [desk.session],
        0o700,
    )


def test_a_list_from_another_endpoint_is_never_synced_with_github(desk):
    desk.start()
    desk.cwd = desk.home  # In a checkout, its repository would be reconciled as well.
    assert (
        "GITHUB_GRAPHQL_URL"
        in desk.cli("sync", "--all", code=2, GITHUB_GRAPHQL_URL=None, GH_TOKEN=None).err
    )


def test_input_and_task_files_past_their_limits(desk):
    desk.start()
    assert "over 32 MB" in desk.run("hook", stdin=b" " * (32 * 2**20 + 1)).out
    desk.create("Huge", description="x" * 5 * 2**20)
    assert "over 4 MB" in desk.pull().user
