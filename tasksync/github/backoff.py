"""When a host may be asked again. One record serves every list and repository on it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from tasksync import files, paths
from tasksync.errors import RateLimited, Unreachable

# What a person is waiting for, if anything. A slow pull says nothing about a push, which is small.
Hurry = Literal["", "pull", "push"]

_LONGEST_WAIT = 3_700  # the primary limit resets within the hour; more is a clock that jumped


class Backoff(NamedTuple):
    slow_until: float = 0  # no pull that keeps a person waiting is tried before this
    strikes: int = 0  # failures since the last answer
    push_slow_until: float = 0
    limits: Mapping[str, float] = {}  # when each account's rate limit resets
    writes: tuple[float, ...] = ()  # when the latest write requests went out

    def is_limited(self, account: str) -> bool:
        return _is_ahead(self._reset(account))

    def check(self, account: str, hurry: Hurry) -> None:
        if self.is_limited(account):
            failure = rate_limited(self._reset(account))
            failure.was_known = True
            raise failure
        if hurry and _is_ahead(self.slow_until if hurry == "pull" else self.push_slow_until):
            raise too_slow()

    def next_pause(self) -> float:
        return float(min(60 * 2 ** min(self.strikes, 4), 900))

    def limited(self, account: str, until: float) -> "Backoff":
        others = {name: at for name, at in self.limits.items() if _is_ahead(at)}
        return self._replace(limits={**others, account: until}, strikes=self.strikes + 1)

    def timed_out(self, hurry: Hurry) -> "Backoff":
        until = time.time() + self.next_pause()
        later = self._replace(slow_until=until, strikes=self.strikes + 1)
        return later._replace(push_slow_until=until) if hurry == "push" else later

    def answered(self) -> "Backoff":
        return self._replace(slow_until=0, push_slow_until=0, strikes=0)

    def _reset(self, account: str) -> float:
        return self.limits.get(account, 0)


def _is_ahead(until: float) -> bool:
    return 0 < until - time.time() < _LONGEST_WAIT


def account_of(token: str) -> str:
    """The account is not known before the first answer, so a digest of its token stands for it."""
    from hashlib import sha256

    return sha256(token.encode(errors="replace")).hexdigest()[:12]


def load(host: str) -> Backoff:
    return files.load(_path(host), Backoff) or Backoff()


@contextmanager
def editing(host: str) -> Iterator[Backoff]:
    """Load the record, and keep other processes from saving it until the block ends."""
    with files.locked(f"{paths.state_dir()}/hosts/.{host}.lock", 5):
        yield load(host)


def save(host: str, backoff: Backoff) -> None:
    files.save(_path(host), backoff)


def _path(host: str) -> str:
    return f"{paths.state_dir()}/hosts/{host}.json"


def rate_limited(until: float) -> RateLimited:
    clock = time.strftime("%H:%M", time.localtime(until))
    return RateLimited(f"GitHub's rate limit is reached. Syncing resumes by itself after {clock}.")


def too_slow() -> Unreachable:
    return Unreachable(
        "GitHub did not answer in time. tasksync keeps trying; `tasksync sync --all` waits longer."
    )
