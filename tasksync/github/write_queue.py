"""One process's writes take turns, and those of one kind that wait together share a request.

Requests begin a second apart. Without the sharing, each job of a run would wait a second for every
job that is ahead of it.
"""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

from tasksync.github.documents import Answer, Call

PER_REQUEST = 5


class _Write(NamedTuple):
    answer: Future[Answer]
    kind: Hashable = None
    calls: Sequence[Call] = ()


class WriteQueue:
    def __init__(self) -> None:
        self._waiting: list[_Write] = []
        self._changed = threading.Condition()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """A turn that no other write shares."""
        with self._place_for(_Write(Future())):
            yield

    def together(
        self,
        repository: str,
        calls: Sequence[Call],
        wait: Callable[[], None],
        send: Callable[[Sequence[Call]], Answer],
    ) -> Answer:
        """The answer to these calls. The first in the queue calls `wait`, and then `send` for all.

        GitHub can refuse a request as a whole. So that this is true of each write in it, they must
        all be the same operations in the same repository.
        """
        own = _Write(Future(), (repository, *(name for name, _ in calls)), calls)
        with self._place_for(own):
            if not own.answer.done():
                wait()
                _send_as_one(self._alike(own), send)
        return own.answer.result()

    @contextmanager
    def _place_for(self, write: _Write) -> Iterator[None]:
        """Waits until the write is the first, or has gone out with one that was."""
        try:
            with self._changed:
                self._waiting.append(write)
                self._changed.wait_for(lambda: self._waiting[0] is write or write.answer.done())
            yield
        finally:
            with self._changed:
                self._waiting.remove(write)
                self._changed.notify_all()

    def _alike(self, first: _Write) -> list[_Write]:
        with self._changed:
            unsent = [write for write in self._waiting if not write.answer.done()]
        alike = [write for write in unsent if write.kind == first.kind]
        return alike[: PER_REQUEST // len(first.calls)]


def _send_as_one(writes: Sequence[_Write], send: Callable[[Sequence[Call]], Answer]) -> None:
    try:
        answer = send([call for write in writes for call in write.calls])
    except BaseException as failure:  # Any of them may have been applied, so none is sent again.
        for write in writes:
            write.answer.set_exception(failure)
        return
    for place, write in enumerate(writes):
        write.answer.set_result(answer.part(place * len(write.calls), len(write.calls)))
