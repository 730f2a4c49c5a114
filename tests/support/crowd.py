"""Runs that overlap: many at once, or one that is held in the middle of a request."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tasksync import files
from tasksync.github.model import Backlog
from tests.support import faults


def at_once(act, sessions):
    with ThreadPoolExecutor(len(sessions)) as pool:
        return list(pool.map(act, sessions))


@contextmanager
def stalled(github, act, name):
    """Start `act`. The reply to its first request of that name arrives when the block ends."""
    arrived, release = threading.Event(), threading.Event()

    def hold(request, execute):
        response = execute()
        arrived.set()
        release.wait(120)
        return response

    faults.inject(github, hold, lambda request: request.name == name, times=1)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(act)
        running.add_done_callback(lambda _: arrived.set())
        try:
            arrived.wait(120)
            assert not running.done(), running.result()
            yield
            assert not running.done(), "the block ended only after the stalled run gave up"
        finally:
            release.set()
        running.result()


def cached(desk):
    (path,) = desk.state.glob("repos/*/*/cache.json")
    return files.load(str(path), Backlog)
