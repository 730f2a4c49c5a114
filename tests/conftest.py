import os
import re
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import agents, system
from tests.support.desk import Desk
from tests.support.forker import UNHURRIED, Forker
from tests.support.github.server import FakeGitHub

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Read before `scrubbed` takes them away.
IN_CI = os.environ.get("CI") == "true"
ISOLATED = "TESTS_ISOLATED" in os.environ
LIVE_TOKEN = os.environ.get("LIVE_GITHUB_TOKEN", "")
WINDOWS_CLAUDE = os.environ.get("TESTS_CLAUDE", "")

_OF_A_RUN = r"runner$|real_claude$|test_macos"
_NEEDS_UNIX = r"(?m)^(import (fcntl|pty|resource|termios)$|from .*\.test_speed )"


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start the installed command every time")
    parser.addoption("--rewrite-manual", action="store_true", help="put real output in the docs")
    parser.addoption("--stack-seeds", type=int, default=2, help="how many random stacks to play")
    parser.addoption("--every-merge", action="store_true", help="merge the epic by each method")
    parser.addoption("--live", metavar="OWNER/NAME", help="run the contract test on github.com")
    parser.addoption("--quick", action="store_true", help="only the tests that start no process")


def pytest_configure(config):
    if config.getoption("--quick"):
        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)
        settings.load_profile("quick")


def pytest_ignore_collect(collection_path):
    """Windows has no run, and only `make windows` has a claude.exe."""
    if collection_path.name == "windows" and not WINDOWS_CLAUDE:
        return True
    if sys.platform != "win32":
        return None
    source = collection_path.read_text("utf-8") if collection_path.suffix == ".py" else ""
    is_unix = re.match(_OF_A_RUN, collection_path.name) or re.search(_NEEDS_UNIX, source)
    return True if is_unix else None


def pytest_collection_modifyitems(config, items):
    """Most tests that start a process say so by a fixture. The others are skipped when they try."""
    if not config.getoption("--quick"):
        return

    def skip_at_a_start(event, _):
        if event in ("subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn"):
            pytest.skip("it starts a process")

    sys.addaudithook(skip_at_a_start)
    config.hook.pytest_deselected(items=[item for item in items if "forker" in item.fixturenames])
    items[:] = [item for item in items if "forker" not in item.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if IN_CI and report.skipped and not item.config.getoption("--quick"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def scrubbed(tmp_path, monkeypatch):
    """No test can reach the developer's own configuration, token or task store."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in system.environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "home" / ".claude"))


@pytest.fixture(scope="session")
def forker(request):
    if request.config.getoption("--cold") or sys.platform != "linux":
        yield None
        return
    forker = Forker()
    yield forker
    forker.close()


@pytest.fixture
def github():
    with FakeGitHub() as github:
        yield github


@pytest.fixture
def desk(tmp_path, github, forker):
    return Desk(tmp_path, github, forker)


@pytest.fixture
def unhurried(desk):
    desk.env |= UNHURRIED


@pytest.fixture
def agent(desk, unhurried):
    with agents.sessions(desk) as begin:
        yield begin


@pytest.fixture
def mount():
    """Mount something inside this run's own mount namespace."""
    if not ISOLATED:
        pytest.skip("needs a mount namespace: run `make test` on Linux with unshare and ip")
    mounted = []

    def run(*arguments):
        subprocess.run(["mount", *map(str, arguments)], check=True)
        mounted.append(arguments[-1])

    yield run
    for folder in dict.fromkeys(mounted):
        subprocess.run(["umount", "-l", folder], check=True)
