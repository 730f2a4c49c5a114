"""What tasksync assumes of GitHub, tried on the fake GitHub, or on github.com with `--live`."""

import time
import uuid

import pytest

from tasksync.git.command import STAND_IN_AUTHOR, Git
from tasksync.github import client
from tests.conftest import LIVE_TOKEN
from tests.github.contract.clone import Clone
from tests.github.contract.maintainer import Live, Local
from tests.github.contract.scratch import Scratch
from tests.support.forker import UNHURRIED

# git reads the token from the environment, so it is in no address, file or error message.
GIT_LOGIN = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "credential.https://github.com.helper",
    "GIT_CONFIG_VALUE_0": '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f',
}


@pytest.fixture(scope="session")
def live(request):
    """The name of the repository on github.com, or None."""
    name = request.config.getoption("--live")
    if name and "scratch" not in name.partition("/")[2].lower():
        pytest.exit("These tests merge and push. Use a repository with `scratch` in its name.", 2)
    if name and not LIVE_TOKEN:
        pytest.exit("Set LIVE_GITHUB_TOKEN to a token that may write to that repository.", 2)
    return name


@pytest.fixture
def scratch(desk, live, monkeypatch):
    label = f"contract-{uuid.uuid4().hex[:8]}"
    name = live or desk.repo.name
    desk.env |= {"GH_REPO": name, "TASKSYNC_LABEL": label}
    desk.env["TASKSYNC_PROGRESS_LABEL"] = f"{label}-doing"
    if live:
        del desk.env["GITHUB_GRAPHQL_URL"]
        desk.env |= {"GH_TOKEN": LIVE_TOKEN, **GIT_LOGIN}
        desk.git("remote", "set-url", "origin", f"https://github.com/{name}.git")
    else:
        desk.env |= UNHURRIED
        monkeypatch.setattr(client, "WRITE_GAP", 0)
    for variable, value in desk.env.items():
        monkeypatch.setenv(variable, value)
    with client.Client("github.com", time.monotonic() + 900, "", remember=False) as connection:
        yield Scratch(connection, name, label)


@pytest.fixture(autouse=True)
def maintainer(scratch, desk, live):
    maintainer = Live(scratch, LIVE_TOKEN) if live else Local(scratch, desk.github, desk.repo)
    yield maintainer
    for number, id in scratch.ids.items():
        if scratch.raw(number)["state"] == "OPEN":
            scratch.write("close", issue=id, reason="NOT_PLANNED")
    for name in (scratch.label, scratch.progress):
        if label := scratch.reader.label(name):
            maintainer.delete_label(label.id)


@pytest.fixture
def soon(maintainer):
    """Assert that `look()` comes to give `expected`, since a read may lag a write."""

    def check(look, expected):
        for _ in range(maintainer.tries):
            maintainer.wait()
            if (seen := look()) == expected:
                break
        assert seen == expected

    return check


@pytest.fixture
def url(desk, live, tmp_path):
    if live:
        return f"https://github.com/{live}.git"
    bare = desk.repo.remote = tmp_path / "remote.git"
    desk.git("init", "-q", "--bare", "-b", "main", bare)
    git = Git(str(bare), STAND_IN_AUTHOR)
    git.read("update-ref", "HEAD", git.text("commit-tree", "-m", "Start", git.text("mktree")))
    return bare.as_uri()  # with a plain path, a clone would copy every object


@pytest.fixture
def mine(scratch, url, tmp_path):
    clone = Clone(tmp_path / "mine", url, scratch.label)
    yield clone
    clone.delete(f"refs/heads/{clone.prefix}/*")  # GitHub closes their pull requests


@pytest.fixture
def theirs(scratch, url, tmp_path):
    return Clone(tmp_path / "theirs", url, scratch.label)


@pytest.fixture
def proposal(scratch):
    def values(branch, body="", base=None):
        where = {"repository": scratch.facts["id"], "base": base or scratch.facts["default_branch"]}
        return where | {"branch": branch, "title": "Contract test", "body": body}

    return values


@pytest.fixture
def open_pr(scratch, proposal):
    return lambda *given: scratch.write("create_pr", **proposal(*given))["pullRequest"]
