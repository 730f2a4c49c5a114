"""Which of GitHub's rejections of a push may pass."""

import pytest

from tasksync.git.command import STAND_IN_AUTHOR, Git, GitFailed
from tasksync.git.remote import Remote


@pytest.mark.parametrize(
    ("said", "kind", "may_pass"),
    [
        ("Internal Server Error", "RemoteUnreachable", True),
        ("error: GH013: File path is restricted: tests/test_timeout.py", "PushRefused", False),
        ("- Commit message must not be: Mend the internal server error", "PushRefused", False),
        ("refusing to allow a GitHub App to create or update workflow x", "WorkflowRefused", False),
        ("GH006: A pull request for this branch has been added to a merge queue", "Queued", True),
    ],
)
def test_a_rejection(tmp_path, said, kind, may_pass):
    for name in ("ours", "theirs"):
        Git(str(tmp_path)).read("init", "-q", "--bare", name)
    (hook := tmp_path / "theirs/hooks/pre-receive").write_text(f"#!/bin/sh\necho '{said}'; exit 1")
    hook.chmod(0o755)
    git = Git(str(tmp_path / "ours"), STAND_IN_AUTHOR)
    commit = git.text("commit-tree", "-m", "Work", git.text("mktree"))
    with pytest.raises(GitFailed) as failure:
        Remote(git, "../theirs").push([f"{commit}:refs/heads/tasksync/1-mend-the-timeout"])
    assert (type(failure.value).__name__, failure.value.may_pass) == (kind, may_pass)
    assert may_pass or said in str(failure.value)
