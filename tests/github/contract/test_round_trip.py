"""The installed command, from `init` to a close and a reopening."""


def test_the_round_trip(desk, scratch, maintainer, soon):
    def look():
        issue = scratch.raw(first)
        labels = {label["name"] for label in issue["labels"]["nodes"]}
        return issue["state"], labels, issue["comments"]["totalCount"]

    label = scratch.label
    assert label in desk.cli("init", "--json").json["created"]
    desk.start()
    ids = [desk.create(f"Contract test: {name} 日本語") for name in ("blocker", "dependant")]
    first, second = (scratch.note(desk.cli("publish", id, "--json").json["issue"]) for id in ids)

    scratch.write("add_blocker", issue=scratch.ids[second], other=scratch.ids[first])
    maintainer.wait()
    desk.pull()
    assert desk.task(ids[1])["blockedBy"] == [ids[0]]

    desk.cli("start", first)
    soon(look, ("OPEN", {label, scratch.progress}, 0))
    desk.update(ids[0], description="A note")
    desk.cli("done", first)
    desk.cli("push")
    soon(look, ("CLOSED", {label}, 1))
    assert "A note" in desk.cli("show", first).out

    maintainer.reopen(first)
    maintainer.wait()
    assert f"#{first} reopened" in desk.pull().model
    desk.cli("done", first)
    scratch.write("close", issue=scratch.ids[first], reason="COMPLETED")  # unseen by the list
    maintainer.reopen(first)
    maintainer.wait()
    desk.cli("push")
    assert (look()[0], desk.task(ids[0])["status"]) == ("OPEN", "pending")

    assert desk.cli("list", "--label", label.upper(), "--json").json["issues"]
    desk.cli("show", 999_999_999, code=2)
    desk.cli("check")
