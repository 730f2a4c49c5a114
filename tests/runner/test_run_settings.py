"""The settings that fit a run into a team: what it takes, whom it asks, and whom it tells."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import faults
from tests.support.machines import wait_for

# As the guide has it.
WEBHOOK = "curl -fsS -H 'Content-Type: application/json' --data-binary @- {url}"
ASK = "tasksync ask $N 'Blue or teal, <!channel> @here?'"


@pytest.fixture
def chat():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.headers["Content-Type"] == "application/json"
            server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.status = [], 200
        url = f"http://127.0.0.1:{server.server_port}/hooks/private-part"
        server.settings = f'[run]\nnotify = "{WEBHOOK.format(url=url)}"\n'
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_assigned_issue_is_its_persons_until_it_is_named_or_selected(team):
    for issue in team.first.open(2):
        issue.assign("you")
    assert team.run() == {1: "skipped", 2: "skipped"} and not team.starts()
    assert "`tasksync run 1` takes it" in team.detail(1)
    assert team.run(1) == {1: "delivered"}
    assert team.run(TASKSYNC_ASSIGNEE="@me")[2] == "delivered"


def test_with_a_queue_label_only_those_that_have_it_are_taken(team):
    team.first.settings('[run]\nqueue_label = "Night"')
    _, queued = team.first.open(2)
    queued.label("night")
    queued.assign("you")
    assert team.run() == {2: "delivered"} and team.starts() == [2]


def test_max_issues_0_keeps_a_stack_true_and_starts_nothing(team):
    team.first.settings('verify = "true"\n[run]\nstack = true')
    lower, upper = team.first.open(2)
    upper.blockers.append(lower)
    assert team.run() == {1: "delivered", 2: "delivered"}
    below, above = team.prs()
    below.merge("squash")
    team.first.open()
    assert team.run("--max-issues", 0) == {2: "delivered"}
    assert above.base == "main" and team.changed(above.head) == {"file-2"}
    assert team.starts() == [1, 2]


def test_model_workers_and_budget_are_settings_and_the_command_line_wins(team):
    team.first.settings('[run]\nmodel = "haiku"\nworkers = 2\nbudget = 0.5')
    team.commit({".tasksync.toml": "[run]\nbudget = 9"})
    team.first.open(4)
    for number in (1, 2):  # Neither ends before the other has begun.
        wait = f"until [ -e $SHARED/up-{3 - number} ]; do sleep 0.05; done"
        team.script(number, f"touch $SHARED/up-$N; {wait}; work")
    assert team.run(TASKSYNC_RUN_TIMEOUT="120") == {1: "delivered", 2: "delivered"}
    assert "budget of $0.5" in team.last.json["stopped"]
    assert team.read("args").count("--model=haiku") == 2

    assert team.run("--workers", 1, "--budget", 0.25, "--", "--model=opus") == {3: "delivered"}
    words = team.read("args").splitlines()[-1].split()
    assert [word for word in words if word.startswith("--model")][-1] == "--model=opus"
    assert words[-2:] == ["--max-budget-usd", "0.250000"]


def test_reviewers_and_labels_go_on_a_new_pull_request_and_a_refusal_is_a_notice(team, issue):
    team.repo.add_label("by-agent")
    team.first.settings('[run]\nreviewers = ["@maintainer", "you"]\npr_labels = ["by-agent", "x"]')
    assert team.run() == {1: "delivered"} and "has no label 'x'" in team.detail(1)
    (pull,) = team.prs()
    assert (pull.reviewers, pull.labels) == (["maintainer"], ["by-agent"])

    pull.reviewers, pull.labels = [], []  # A person takes them off, and a rework leaves it so.
    pull.review("CHANGES_REQUESTED", body="More")
    team.first.open()
    refusal = faults.error("UNPROCESSABLE", "Review cannot be requested: not allowed")
    faults.inject(team.github, refusal, lambda x: "requestReviews" in x.query)
    assert team.run() == {1: "delivered", 3: "delivered"}
    assert not (pull.reviewers or pull.labels) and team.prs()[1].labels == ["by-agent"]
    assert "request a review from maintainer" in team.detail(3)


def test_a_chat_webhook_hears_of_a_question_and_of_the_stop(team, chat):
    team.first.settings(chat.settings)
    team.first.open(3)
    team.script(1, ASK)
    assert team.run("--budget", 0.5) == {1: "asked", 2: "delivered"}
    question, stop = chat.heard
    url = "https://github.com/acme/widgets/issues/1"
    assert question | {"text": ""} == {
        "event": "needs_person", "repo": "acme/widgets", "issue": 1, "url": url, "text": ""
    }  # fmt: skip
    assert "Blue or teal" in question["text"] and question["text"].endswith(url)
    assert "<!" not in question["text"] and "@" not in question["text"]
    assert stop["event"] == "stopped" and "budget of $0.5 is spent" in stop["text"]


def test_a_notify_that_fails_stops_nothing_and_its_address_is_not_shown(team, chat):
    team.first.settings(chat.settings)
    chat.status = 500
    team.first.open(2)
    team.script(1, ASK)
    assert team.run() == {1: "asked", 2: "delivered"} and len(chat.heard) == 1
    assert "`notify` failed with exit code 22" in team.last.err
    assert "private-part" not in team.last.err + team.last.out


def test_a_repository_cannot_set_notify(team, issue, chat):
    team.commit({".tasksync.toml": chat.settings})
    team.script(1, ASK)
    assert team.run() == {1: "asked"} and not chat.heard and "notify" in team.last.err


def test_an_outage_under_watch_is_told_once(team, chat):
    team.first.settings(f"{chat.settings}poll = 1")
    team.first.open(labels=["tasklist", "on hold"])
    refused = []

    def down(request, execute):
        refused.append(request)
        return faults.status(503)()

    faults.inject(team.github, down, lambda _: True)
    with team.running("--watch", until="claude"):
        wait_for(lambda: chat.heard)
        first = len(refused)
        wait_for(lambda: len(refused) > 3 * first)
    assert [one["event"] for one in chat.heard] == ["paused"]
