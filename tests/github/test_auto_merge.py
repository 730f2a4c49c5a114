"""Auto-merge asks for a way of merging that the repository allows."""

import time

import pytest

from tasksync.github import client, pulls
from tasksync.github.model import Backlog
from tasksync.github.repo import Repo


@pytest.mark.parametrize("allowed", [("MERGE", "SQUASH"), ("SQUASH", "REBASE"), ("REBASE",)])
def test_auto_merge_is_turned_on_whichever_methods_are_allowed(desk, monkeypatch, allowed):
    for name, value in desk.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(client, "WRITE_GAP", 0)
    repo = desk.repo
    repo.merge_methods = allowed
    backlog = Backlog(repo.name, repo.id, default_branch="main")
    with client.Client("github.com", time.monotonic() + 60, "", remember=False) as connection:
        made = pulls.create(connection, backlog, "work", "Title", "")
        assert pulls.of_branch(connection, Repo("github.com", repo.name), "work") == made
        pulls.enable_auto_merge(connection, made)
    assert repo.pulls[1].auto_merge
