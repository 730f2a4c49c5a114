"""Whether a list has anything to send now, found out without GitHub or the planner."""

import time

from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, EntryKind, ListBinding, Local
from tasksync.sync.request import WriteGroup

GROUP_OF: dict[EntryKind, WriteGroup] = {
    **dict.fromkeys(("started", "released", "deleted", "label", "unlabel"), "progress"),
    **dict.fromkeys(("completed", "receipt"), "close"),
    **dict.fromkeys(("asked", "wait"), "question"),
    "edited": "comment",
    "unwait": "answer",
}


def due(binding: ListBinding, local: Local) -> list[Entry]:
    if not any(entry.held for entry in local.journal):
        return list(local.journal)
    from tasksync.sync import holds

    deliveries = {}
    if waiting := [entry for entry in local.journal if entry.held == "landed"]:
        from tasksync.sync import delivery

        deliveries = delivery.ask_git(binding, waiting, Cache(binding).load())
    return holds.worth_a_request(local, binding, deliveries, time.time())
