"""Whether a list has anything to send now, found out without GitHub or the planner."""

import time

from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, ListBinding, Local

PROGRESS_KINDS = ("started", "released", "deleted", "label", "unlabel")


def due(binding: ListBinding, local: Local) -> list[Entry]:
    journal = local.journal
    if not any(entry.held for entry in journal):
        return list(journal)
    from tasksync.sync import delivery, holds

    waiting = [entry for entry in journal if entry.held == "landed"]
    unlanded = delivery.unlanded(binding, waiting, Cache(binding).status().default_branch)
    return holds.worth_a_request(local, binding.settings, unlanded, time.time())
