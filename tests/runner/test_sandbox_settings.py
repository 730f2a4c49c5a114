"""Whose `allow_*` lists count."""

import pytest

from tasksync import config
from tasksync.settings import Run

LISTS = ("allow_write", "allow_read", "allow_hosts", "allow_env")
THEIRS = "".join(f"{name} = ['theirs']\n" for name in LISTS)


def load(desk, repositorys, users="", **variables):
    desk.settings(f"[run]\n{users}")
    (desk.project / ".tasksync.toml").write_text(f"[run]\n{repositorys}")
    return config.load(str(desk.project), variables)


def test_a_repository_turns_it_on_with_its_own_lists(desk):
    loaded = load(desk, f"sandbox = true\n{THEIRS}")
    assert loaded.settings.run == Run(sandbox=True, **dict.fromkeys(LISTS, ("theirs",)))
    assert loaded.ignored == ()


@pytest.mark.parametrize(
    ("users", "variables"), [("sandbox = true", {}), ("", {"TASKSYNC_RUN_SANDBOX": "true"})]
)
def test_when_the_user_turns_it_on_only_their_lists_count(desk, users, variables):
    loaded = load(desk, f"sandbox = false\n{THEIRS}", f"allow_env = ['MINE']\n{users}", **variables)
    assert loaded.settings.run == Run(sandbox=True, allow_env=("MINE",))
    assert set(loaded.ignored) == {f"run.{name}" for name in ("sandbox", *LISTS)}
