"""Whether a list has anything to send now, found out without GitHub or the planner."""

import time
from typing import NamedTuple

from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, EntryKind, ListBinding, Local
from tasksync.plan.request import WriteGroup


class Owed(NamedTuple):
    group: WriteGroup  # a request names the groups that it may send
    name: str  # in `status`


OWED: dict[EntryKind, Owed] = {
    "started": Owed("progress", "label"),
    "label": Owed("progress", "label"),
    "released": Owed("progress", "unlabel"),
    "unlabel": Owed("progress", "unlabel"),
    "deleted": Owed("progress", "unlabel"),
    "edited": Owed("comment", "comment"),
    "completed": Owed("close", "close"),
    "receipt": Owed("close", "receipt"),
    "reworked": Owed("close", "comment"),
    "answered": Owed("comment", "comment"),
    "asked": Owed("question", "question"),
    "wait": Owed("question", "question"),
    "unwait": Owed("answer", "unlabel"),
}


def due(binding: ListBinding, local: Local) -> list[Entry]:
    if not any(entry.held for entry in local.journal):
        return list(local.journal)
    from tasksync.plan import holds

    deliveries = {}
    if waiting := [entry for entry in local.journal if holds.row(entry.held).needs_git]:
        from tasksync.sync import delivery

        deliveries = delivery.landings(binding, waiting, Cache(binding).load())
    return holds.worth_a_request(local, binding, deliveries, time.time())
