import time

import pytest

from tasksync.github import client
from tasksync.github.repo import Repo

REPO = Repo("github.com", "acme/app")


@pytest.fixture
def repo(github):
    return github.repository(REPO.name)


@pytest.fixture
def connection(github, monkeypatch):
    """A client in the test's own process."""
    monkeypatch.setenv("GITHUB_GRAPHQL_URL", github.url)
    monkeypatch.setenv("GH_TOKEN", github.token)
    monkeypatch.setattr(client, "WRITE_GAP", 0)
    with client.Client("github.com", time.monotonic() + 60, "", remember=True) as connection:
        yield connection
