"""What tasksync assumes of GitHub, against the sandbox, or live with `--live OWNER/NAME`."""

import json
import time
import urllib.request
import uuid

import pytest

from tests.conftest import LIVE_TOKEN


class Live:
    """A maintainer on github.com, through the REST API, which tasksync itself does not use."""

    def __init__(self, name):
        self._base = f"https://api.github.com/repos/{name}"

    def _call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {LIVE_TOKEN}"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self._base + path, data, headers, method=method)
        with urllib.request.urlopen(request, timeout=30) as response:
            answer = json.load(response)
        time.sleep(2)  # for reads to catch up, and for the secondary rate limit
        return answer

    def look(self, number):
        issue = self._call("GET", f"/issues/{number}")
        return issue["state"], {label["name"] for label in issue["labels"]}, issue["comments"]

    def block(self, number, by):
        blocker = self._call("GET", f"/issues/{by}")["id"]
        self._call("POST", f"/issues/{number}/dependencies/blocked_by", {"issue_id": blocker})

    def set_state(self, number, state):
        self._call("PATCH", f"/issues/{number}", {"state": state})


class Local:
    def __init__(self, repo):
        self._issues = repo.issues

    def look(self, number):
        issue = self._issues[number]
        return issue.state.lower(), set(issue.labels), len(issue.comments)

    def block(self, number, by):
        self._issues[number].blockers.append(self._issues[by])

    def set_state(self, number, state):
        self._issues[number].reopen() if state == "open" else self._issues[number].close()


@pytest.fixture
def maintainer(desk, request):
    if not (name := request.config.getoption("--live")):
        return Local(desk.repo)
    assert LIVE_TOKEN, "set LIVE_GITHUB_TOKEN"
    del desk.env["GITHUB_GRAPHQL_URL"]
    desk.env |= {"GH_TOKEN": LIVE_TOKEN, "GH_REPO": name}
    return Live(name)


def test_the_round_trip(desk, maintainer):
    label = desk.env["TASKSYNC_LABEL"] = f"contract-{uuid.uuid4().hex[:8]}"
    assert label in desk.cli("init", "--json").json["created"]
    desk.start()
    ids = [desk.create(f"Contract test: {name} 日本語") for name in ("blocker", "dependant")]
    first, second = (desk.cli("publish", id, "--json").json["issue"] for id in ids)

    maintainer.block(second, by=first)
    desk.pull()
    assert desk.task(ids[1])["blockedBy"] == [ids[0]]

    desk.cli("start", first)
    assert maintainer.look(first) == ("open", {label, "in-progress"}, 0)
    desk.update(ids[0], description="A note")
    desk.cli("done", first)
    desk.cli("push")
    assert maintainer.look(first) == ("closed", {label}, 1)
    assert "A note" in desk.cli("show", first).out

    maintainer.set_state(first, "open")
    assert f"#{first} reopened" in desk.pull().model
    desk.cli("done", first)
    for state in ("closed", "open"):  # unseen by the list
        maintainer.set_state(first, state)
    desk.cli("push")
    assert (maintainer.look(first)[0], desk.task(ids[0])["status"]) == ("open", "pending")

    assert desk.cli("list", "--label", label.upper(), "--json").json["issues"]
    desk.cli("show", 999_999_999, code=2)
    desk.cli("check")
    for number in (first, second):
        maintainer.set_state(number, "closed")
