"""The task store's own promises."""

import pytest

from tasksync.claude.store import Store, Write
from tasksync.claude.task import Task
from tasksync.cli.context import locate, sync_one
from tasksync.cli.options import Where
from tasksync.errors import Busy
from tasksync.plan.request import SyncRequest


def test_a_write_is_put_off_if_the_session_got_there_first(desk):
    store = Store(desk.session)
    desk.create("One")
    desk.create("Two", unknownKey=1)
    one, two = store.read().tasks.values()
    desk.edit(1, status="completed")
    desk.create("Three")

    writes = [Write(task, task._replace(subject="New")) for task in (one, two)]
    assert store.apply([*writes, Write(None, Task("3", "New"))]) == {"1", "3"}
    assert [task["subject"] for task in desk.tasks().values()] == ["One", "New", "Three"]
    assert (desk.task(1)["status"], desk.task(2)["unknownKey"]) == ("completed", 1)
    assert sorted(path.name for path in desk.store.iterdir()) == ["1.json", "2.json", "3.json"]


def test_no_id_is_taken_while_claude_code_holds_the_list(desk, monkeypatch):
    monkeypatch.setattr("tasksync.claude.store.LOCK_PATIENCE", 0)
    store = Store(desk.session)
    store.raise_high_water(1000)
    (lock := desk.store / ".lock.lock").mkdir()
    with pytest.raises(Busy):
        store.create(Task("", "Step"))
    with pytest.raises(Busy):
        store.raise_high_water(2000)
    lock.rmdir()
    assert store.create(Task("", "Step")).id == "1001"


def test_a_pull_plans_again_when_the_session_updates_in_mid_run(desk, monkeypatch):
    (issue,), apply = desk.open(), Store.apply
    desk.start()
    issue.retitle("New")

    def interrupted(store, writes):
        desk.edit(1, status="completed")
        return apply(store, writes)

    monkeypatch.setattr(Store, "apply", interrupted)
    for name, value in desk.env.items():
        monkeypatch.setenv(name, value)
    sync_one(locate(Where(session=desk.session), writes=True), SyncRequest())
    assert (desk.task(1)["subject"], desk.task(1)["status"]) == ("[gh#1] New", "completed")
    assert desk.prompt().model.count("retitled") == 1
