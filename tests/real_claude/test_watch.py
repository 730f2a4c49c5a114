"""One night of `run --watch`, with the real Claude Code and no restart."""

import json
import signal
import time

from tasksync.fake_github.server import Response
from tests.real_claude.test_run import bash, complete, lane, team, with_claude
from tests.support.claude_rig import Text, usage_limit
from tests.support.machines import wait_for

__all__ = ["team"]


def test_a_new_issue_a_review_a_merge_a_usage_limit_and_an_outage(team, model):
    desk, github = team.first, team.github
    with_claude(desk, model)
    del desk.env["ANTHROPIC_API_KEY"]
    desk.env["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat-made-up-for-the-offline-rig"
    desk.settings('verify = "ls file-*"\n[run]\npoll = 1')
    team.repo.add_label("tasklist")
    held_meanwhile, refused = [], []

    def note(request, execute):
        (team.shared / "looked").write_text("yes")
        return execute()

    def down(request, execute):
        refused.append(request)
        return Response({"message": "Unavailable"}, 503)

    def limit(request):
        raise usage_limit(time.time() + 3)

    def after_the_limit(request):
        held_meanwhile.append(team.leases()[2].holder)
        return complete(2)

    def is_settled(pulls):
        return len(team.prs()) == pulls and not any(x.holder for x in team.leases().values())

    github.intercept = note
    with team.running("--watch", until="looked") as process:
        model.script(bash("echo 1 > file-1"), complete(1), Text("Done."), lane=lane(1))
        model.script(bash("echo 2 > file-2"), limit, after_the_limit, Text("Done."), lane=lane(2))
        with github._turn:  # The run must not see the second issue without its blocker.
            first, second = desk.open(2)
            second.blockers.append(first)
        wait_for(lambda: is_settled(1))

        (pull,) = team.prs()
        model.script(bash("echo one > file-1"), complete(1), Text("Spelt."), lane=lane(1))
        pull.review("CHANGES_REQUESTED", body="Spell it out")
        wait_for(lambda: team.git("show", f"{pull.head}:file-1") == "one" and is_settled(1))

        github.intercept = down
        pull.merge("squash")
        wait_for(lambda: len(refused) >= 3)
        assert not model.turns(lane(2))
        github.intercept = note
        wait_for(lambda: is_settled(2))
        process.send_signal(signal.SIGINT)
        rows = json.loads(process.communicate()[0])["issues"]

    assert [(x["issue"], x["outcome"]) for x in rows] == [(n, "delivered") for n in (1, 1, 2)]
    assert team.git("ls-tree", "--name-only", team.prs()[1].head).split()[1:] == [
        "file-1",
        "file-2",
    ]
    # The conversation that met the limit went on, and the lease was kept meanwhile.
    assert "file-2" in json.dumps(model.turns(lane(2))[-1].body["messages"]) and all(held_meanwhile)
    assert len(held_meanwhile) == 1 and first.state == "CLOSED"
