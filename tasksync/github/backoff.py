"""When a host may be asked again. One record serves every list and repository on it."""

import time
from typing import NamedTuple

from tasksync import files, paths
from tasksync.errors import GitHubTimeout, RateLimited

_LONGEST_WAIT = 3_700  # the primary limit resets within the hour; more is a clock that jumped


class Backoff(NamedTuple):
    limited_until: float = 0  # nobody asks before this
    slow_until: float = 0  # nobody who keeps a person waiting asks before this
    strikes: int = 0
    wrote_at: float = 0

    def is_limited(self) -> bool:
        return 0 < self.limited_until - time.time() < _LONGEST_WAIT

    def check(self, *, in_a_hurry: bool) -> None:
        if self.is_limited():
            raise rate_limited(self.limited_until)
        if in_a_hurry and 0 < self.slow_until - time.time() < _LONGEST_WAIT:
            raise too_slow()

    def timeouts(self) -> int:
        """The failures since the last answer, if a timeout was among them."""
        return self.strikes if self.slow_until else 0

    def next_pause(self) -> float:
        return float(min(60 * 2 ** min(self.strikes, 4), 900))


def load(host: str) -> Backoff:
    return files.load(_path(host), Backoff) or Backoff()


def save(host: str, backoff: Backoff) -> None:
    files.save(_path(host), backoff)


def _path(host: str) -> str:
    return f"{paths.state_dir()}/hosts/{host}.json"


def rate_limited(until: float) -> RateLimited:
    clock = time.strftime("%H:%M", time.localtime(until))
    return RateLimited(f"GitHub's rate limit is reached. Syncing resumes by itself after {clock}.")


def too_slow() -> GitHubTimeout:
    return GitHubTimeout(
        "GitHub did not answer in time. tasksync keeps trying; `tasksync sync` waits longer."
    )
