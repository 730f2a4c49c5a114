"""The fake GitHub as the tests and the benchmarks use it."""

from tasksync.fake_github.server import SECONDS_A_POINT, SECONDS_A_REQUEST, FakeGitHub

__all__ = ["SECONDS_A_POINT", "SECONDS_A_REQUEST", "FakeGitHub"]
