"""A run in a team's day, with the real Claude Code in the sandbox."""

import json
import re
import signal

from tests.real_claude.test_pictures import images, png, reads_the_picture
from tests.real_claude.test_run import bash, complete, lane
from tests.support.claude_rig import Text, ToolUse
from tests.support.machines import wait_for

PARTS = ("Add the schema", "Add the importer", "Add the page")


def test_a_picture_reaches_the_model_as_an_image(confined, model):
    confined.desk.open(body=f"It looks like this: ![Image]({confined.desk.github.attach(png())})")
    model.script(reads_the_picture, bash("touch work"), complete(1), Text("I see."))
    assert confined.machines.run() == {1: "delivered"} and images(model) == [png()]


def test_one_watch_from_a_proposed_split_to_the_closed_parent(confined, model):
    team = confined.machines
    confined.settings(verify="test -e README", stack=True, poll=1)
    (parent,) = confined.desk.open(body="Import widgets, and list them")

    def in_order(request):
        ids = re.findall(r"Task #(\d+) created", json.dumps(request.body["messages"]))
        pairs = zip(ids[1:], ids, strict=False)
        return [ToolUse("TaskUpdate", {"taskId": a, "addBlockedBy": [b]}) for a, b in pairs]

    tasks = (ToolUse("TaskCreate", {"subject": x, "description": f"{x}, tested."}) for x in PARTS)
    ask = bash("tasksync ask 1 'This is three things. Shall I split it?'")
    model.script(*tasks, in_order, ask, Text("Asked."), lane=lane(1))
    model.script(complete(1), Text("Nothing is left."), lane=lane(1))
    for n in (2, 3, 4):
        work = bash(f"tasksync show {n - 1}; echo part {n} > file-{n}")
        model.script(work, complete(n), Text("Done."), lane=lane(n))
    model.script(complete(3), Text("CSV is what the shop exports."), lane=lane(3))

    def until(condition):
        def is_settled():
            assert process.poll() is None
            return condition() and not any(x.holder for x in team.leases().values())

        wait_for(is_settled)

    with team.running("--watch", until="claude") as process:
        until(lambda: "needs-input" in parent.labels)
        assert "3. Add the page (after 2)" in parent.comments[0]
        parent.comment("/tasksync split")
        for count in (1, 2, 3):
            wait_for(lambda count=count: len(team.prs()) >= count)
        until(lambda: True)
        pulls, parts = team.prs(), [team.repo.issues[n] for n in (2, 3, 4)]
        assert [(x.title, x.parent) for x in parts] == [(title, parent) for title in PARTS]
        assert [x.base for x in pulls] == ["main", pulls[0].head, pulls[1].head]
        assert "+part 2" in model.tool_results(lane(3))[0].text

        head, thread = pulls[1].tip.oid, pulls[1].thread("file-3", "Why CSV and not JSON?")
        until(lambda: len(thread.comments) > 1)
        assert pulls[1].tip.oid == head
        for pull, part in zip(pulls, parts, strict=True):
            own = ("main", {f"file-{part.number}"})
            until(lambda pull=pull, own=own: (pull.base, team.changed(pull.head)) == own)
            with team.github._turn:
                pull.merge("squash")
        until(lambda: parent.state == "CLOSED")
        process.send_signal(signal.SIGINT)
        rows = json.loads(process.communicate()[0])["issues"]

    assert [x["outcome"] for x in rows if x["issue"] == 1] == ["asked", "split", "closed"]
    assert {x["outcome"] for x in rows if x["issue"] != 1} == {"delivered", "answered"}
    _, answer = thread.comments
    assert "the shop exports" in answer.what and not thread.resolved and len(team.prs()) == 3
    assert all((x.reason, x.labels) == ("COMPLETED", ["tasklist"]) for x in (parent, *parts))
    files = team.git("ls-tree", "--name-only", "main").split()
    assert files == ["README", "file-2", "file-3", "file-4"]
