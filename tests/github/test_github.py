"""The stored queries against GitHub's schema, and GitHub's ways of failing."""

import json
import re
import socket
import threading

import pytest
from graphql import build_schema, is_scalar_type, parse, validate

from tasksync.fake_github.server import Response
from tasksync.github import documents
from tests.github.contract.maintainer import BY_HAND, with_cost
from tests.support import faults
from tests.support.desk import NOTHING, ROOT
from tests.support.github import server

OPERATIONS = sorted(
    path.stem
    for path in (ROOT / "queries").glob("*.graphql")
    if not re.search(r"(?m)^fragment", path.read_text())
)


def test_every_stored_operation_and_the_fake_agree_with_the_published_schema():
    path = ROOT / "tests/node_modules/@octokit/graphql-schema/schema.graphql"
    if not path.exists():
        pytest.skip("GitHub's schema is not installed: `make test` fetches it with npm")
    schema = build_schema(path.read_text(), assume_valid=True)
    sent = [documents.stored(name) for name in OPERATIONS]
    sent.append(documents.stored("backlog", ("blockedBy", "parent")))
    for names in (["lookup"] * 2, ["close", "label", "unlabel", "assign", "comment"]):
        sent.append(documents.batch([(name, {}) for name in names]).document)
    sent += map(parse, (*BY_HAND.values(), with_cost("backlog"), with_cost("pr")))
    assert len(sent) > 12
    assert [error for document in sent for error in validate(schema, document)] == []

    ours = server.schema()
    for name, kind in ours.type_map.items():
        for field_name, field in (
            {} if is_scalar_type(kind) else getattr(kind, "fields", {})
        ).items():
            real = schema.type_map[name].fields[field_name]
            assert str(field.type) == str(real.type), (name, field_name)
            for argument, value in getattr(field, "args", {}).items():
                assert str(value.type) == str(real.args[argument].type)


LIMITS = {
    "primary": lambda: faults.primary_limit(),
    "primary, other type": lambda: faults.primary_limit("RATE_LIMIT"),
    "secondary, 403": lambda: faults.status(403, {"message": "secondary rate limit"}),
    "secondary, retry-after": lambda: faults.status(403, retry_after=120),
    "secondary, 429": lambda: faults.status(429),
    "secondary, 200": lambda: faults.error(None, "You have exceeded a secondary rate limit"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_rate_limit_stops_every_list_on_the_host(desk, name):
    faults.inject(desk.github, LIMITS[name](), times=1)
    assert "rate limit" in desk.cli("pull", code=3).err
    assert "rate limit" in desk.cli("pull", "--list", "x", "--repo", "acme/other", code=3).err
    assert desk.requests() == ["Backlog"]


@pytest.mark.parametrize(
    "fault",
    [
        faults.status(504),
        faults.error("RESOURCE_LIMITS_EXCEEDED"),
        faults.error(None, "Something went wrong while executing your query"),
    ],
)
def test_pages_shrink_until_they_pass(desk, fault):
    desk.open(30)
    faults.inject(desk.github, fault, lambda request: request.variables["size"] > 25)
    desk.start()
    assert [request.variables["size"] for request in desk.github.requests] == [100, 50, 25, 15]
    assert len(desk.tasks()) == 30


def test_after_a_timeout_smaller_pages_are_asked_for_and_remembered(desk):
    desk.open(60)
    release = threading.Event()
    faults.inject(
        desk.github,
        lambda *_: release.wait(60) and None,
        lambda request: request.variables["size"] > 50,
    )
    try:
        assert "did not answer in time" in desk.start().user
        desk.cli("pull", TASKSYNC_MAX_TASKS="60")
    finally:
        release.set()
    assert len(desk.tasks()) == 60
    faults.heal(desk.github)
    desk.cli("pull")
    assert [request.variables["size"] for request in desk.github.requests] == [100, 50, 20, 50, 20]


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (
            faults.error("FORBIDDEN", "Protected", extensions={"saml_failure": True}),
            "single sign-on",
        ),
        (
            faults.error("FORBIDDEN", "No", extensions={"saml_failure": False}),
            "may read its issues",
        ),
        (faults.status(401), "expired"),
        (faults.status(403), "rights"),
        (faults.error("NOT_FOUND", "Could not resolve"), "Check the name"),
        (faults.error("ODD", "Echo made-up-token-for-the-sandbox\x1b[2J"), "Echo [redacted][2J"),
    ],
)
def test_a_refusal_names_its_remedy_once(desk, fault, remedy):
    faults.inject(desk.github, fault)
    assert remedy in desk.cli("pull", code=3).err
    assert remedy in desk.start().user
    assert desk.start("compact") == NOTHING


def test_nulls_and_unknown_enum_values(desk):
    first, second = desk.open(2)
    hidden = desk.github.repository("acme/private")
    hidden.readable = False
    first.parent = hidden.open("Secret")
    first.blockers += [first.parent, second]
    desk.repo.permission = "SOMETHING_NEW"

    def holes(body):
        if label := body["data"].get("repository", {}).get("label"):
            for node in label["open"]["nodes"]:
                node["labels"]["nodes"].append(None)
            label["open"]["nodes"].append(None)

    faults.inject(desk.github, faults.edited(holes))
    desk.start()
    assert desk.task(1)["blockedBy"] == ["2", "unreadable-issue"]
    second.close("A_NEW_REASON")
    desk.finish(1)
    desk.pull()
    assert (first.state, desk.task(2)["metadata"]["state_reason"]) == ("CLOSED", "a_new_reason")


def test_a_token_that_may_see_neither_the_viewer_nor_the_branch(desk):
    desk.open()

    def restricted(request, execute):
        if request.variables["viewer"]:
            return faults.error("FORBIDDEN", "Not accessible", path=["viewer"])()
        body = execute().body
        body["data"]["repository"]["defaultBranchRef"] = None
        return Response(
            body | {"errors": [{"type": "FORBIDDEN", "path": ["repository", "defaultBranchRef"]}]}
        )

    faults.inject(desk.github, restricted)
    assert "Issue 1" in desk.cli("list").out


def test_a_renamed_repository_goes_on(desk):
    first, second = desk.open(2)
    second.blockers.append(first)
    desk.start()
    desk.repo.name = "acme/gadgets"
    assert desk.pull() == NOTHING
    assert desk.task(2)["blockedBy"] == ["1"]
    desk.finish(1)
    assert first.state == "CLOSED"


def test_labels_in_another_letter_case(desk):
    desk.repo.labels = {"TaskList": "L1", "In-Progress": "L2"}
    (issue,) = desk.open(labels=["TaskList"])
    desk.start()
    desk.update(1, "in_progress")
    assert issue.labels == ["TaskList", "In-Progress"]


def test_an_old_enterprise_server_syncs_without_edges_and_says_so_once(desk):
    (issue,) = desk.open()
    errors = [
        {"message": f"Field '{name}' doesn't exist on type 'Issue'"}
        for name in ("blockedBy", "parent")
    ]
    old = faults.status(200, {"errors": errors})
    faults.inject(
        desk.github, old, lambda request: "blockedBy" in request.query or "parent" in request.query
    )
    assert "no blockedBy or parent" in desk.start().user
    assert [desk.finish(1), desk.pull(), desk.other("session-one").start("resume")] == [NOTHING] * 3
    assert issue.state == "CLOSED"


def test_pages_that_go_round_and_replies_past_the_limits(desk):
    desk.open()

    def label(change):
        return faults.edited(
            lambda body: body["data"]["repository"]["label"]["open"].update(change)
        )

    faults.inject(desk.github, label({"pageInfo": {"hasNextPage": True, "endCursor": "0"}}))
    assert "circle" in desk.cli("pull", code=3).err
    faults.inject(desk.github, label({"totalCount": 20_001}))
    assert "narrower label" in desk.cli("pull", code=1).err
    faults.inject(desk.github, faults.status(200, b" " * (64 * 2**20 + 1)))
    assert "over 64 MB" in desk.cli("pull", code=3).err
    assert desk.tasks() == {}


def test_a_proxy_is_used_even_with_a_netrc(desk):
    desk.open()
    (desk.home / ".netrc").write_text("default login a password b\n")
    proxy = desk.github.url.removesuffix("/graphql")  # it answers any path, so it can play one
    env = {"GITHUB_GRAPHQL_URL": "http://github.invalid/graphql", "HTTP_PROXY": proxy}
    assert "Issue 1" in desk.cli("list", **env).out


def test_the_proxy_of_an_https_endpoint_never_sees_the_token(desk):
    seen = []
    with socket.create_server(("127.0.0.1", 0)) as proxy:

        def listen():
            with proxy.accept()[0] as connection:
                seen.append(connection.recv(10_000).decode())

        (thread := threading.Thread(target=listen, daemon=True)).start()
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        desk.cli("list", code=3, GITHUB_GRAPHQL_URL="https://github.invalid/", HTTPS_PROXY=address)
        thread.join(10)
    assert seen[0].startswith("CONNECT github.invalid:443")
    assert desk.github.token not in seen[0]


def test_users_text_travels_as_variables(desk):
    label = 'a"b\\c } mutation {'
    desk.repo.open("Odd", labels=[label])
    assert (
        json.loads(desk.cli("list", "--label", label, "--json").out)["issues"][0]["title"] == "Odd"
    )
    assert label not in desk.github.requests[0].query
