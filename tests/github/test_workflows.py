"""Which workflows leave a stack without CI."""

import pytest

from tasksync.github import workflows


@pytest.mark.parametrize(
    ("on", "skips"),
    [
        ("[push, pull_request]", False),
        ("{pull_request: }", False),
        ("{pull_request: {branches: [main]}}", True),
        ("{pull_request: {branches: main}, push: {branches: [main]}}", True),
        ("{pull_request: {branches: ['*']}, push: {tags: ['v*']}}", True),
        ("{pull_request: {branches: [main]}, push: }", False),
        ("{pull_request: {branches: [main, 'tasksync/[0-9]+-*']}}", False),
        ("{pull_request: {branches: ['**', '!tasksync/**']}}", True),
        ("{pull_request: {branches-ignore: ['*/*']}}", True),
        ("{pull_request: {branches-ignore: [pages]}}", False),
        ("{push: {branches: [main]}}", False),
        ("{broken", False),
    ],
)
def test_a_filter(tmp_path, on, skips):
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    (folder / "ci.yaml").write_bytes(f"\ufeffon: {on}\r\n".encode())
    assert list(workflows.skipping_stacks(str(tmp_path))) == ["ci.yaml"] * skips
