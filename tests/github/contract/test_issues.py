"""What an issue's fields say after each thing that can happen to it."""

import pytest

from tasksync.github.model import Link, marker


def test_each_change_moves_updated_at_and_leads_the_listing(scratch, maintainer, soon):
    def latest():
        found = scratch.read("changes", **scratch.listing(1, opening=False)).data["repository"]
        return found["label"]["open"]["nodes"][0]["number"]

    number, other = scratch.open(), scratch.open()
    id, label = scratch.ids[number], scratch.label_id(scratch.progress)
    changes = {
        "comment": lambda: scratch.write("comment", issue=id, body="A comment"),
        "label": lambda: scratch.write("label", issue=id, label=label),
        "unlabel": lambda: scratch.write("unlabel", issue=id, label=label),
        "assign": lambda: scratch.write("assign", issue=id, user=scratch.facts["viewer_id"]),
        "edit": lambda: maintainer.edit(number, "Edited"),
        "retitle": lambda: maintainer.retitle(number, "Contract test, retitled"),
        "close": lambda: scratch.write("close", issue=id, reason="COMPLETED"),
        "reopen": lambda: maintainer.reopen(number),
    }
    for name, change in changes.items():
        maintainer.wait()
        before = scratch.issue(number).updated_at
        change()
        if scratch.issue(number).updated_at <= before:
            maintainer.wait()
            assert scratch.issue(number).updated_at > before, name
    assert abs(scratch.issue(number).updated_at - scratch.now()) < 30  # the Date header's clock
    soon(latest, number)
    scratch.write("comment", issue=scratch.ids[other], body="A comment")
    soon(latest, other)


def test_the_history_says_who_labelled_edited_and_retitled(scratch, maintainer, soon):
    def history():
        events = scratch.raw(number)["history"]["nodes"]
        return [(one["actor"]["login"], one.get("label", {}).get("name")) for one in events]

    number, viewer = scratch.open("As written"), scratch.facts["viewer"]
    soon(history, [(viewer, scratch.label)])  # a label given at creation has its event too
    assert scratch.raw(number)["lastEditedAt"] is None
    maintainer.retitle(number, "Contract test, retitled")
    maintainer.edit(number, "Edited")
    soon(history, [(viewer, scratch.label), (viewer, None)])
    issue = scratch.raw(number)
    edits = [(edit["editedAt"], edit["editor"]["login"]) for edit in issue["edits"]["nodes"]]
    assert (issue["lastEditedAt"], viewer) in edits


def test_a_write_can_be_repeated_and_each_labelling_is_a_new_event(scratch, soon):
    number = scratch.open()
    values, events = {"issue": scratch.ids[number], "label": scratch.label_id(scratch.progress)}, []
    for operation in ("label", "label", "unlabel", "unlabel", "label"):
        scratch.write(operation, **values)
        soon(lambda: scratch.issue(number).in_progress, operation == "label")
        events.append(scratch.issue(number).progress_event)
    assert "none" not in events and len(set(events[:4])) == 1 and events[4] != events[0]
    for _ in range(2):
        scratch.write("close", issue=values["issue"], reason="COMPLETED")
    soon(lambda: list(scratch.reader.loose_ends("no such label", "main").closed), [number])


def test_each_reopening_is_a_new_event(scratch, maintainer, soon):
    number = scratch.open()
    events = [scratch.issue(number).reopened]
    for _ in range(2):
        scratch.write("close", issue=scratch.ids[number], reason="COMPLETED")
        maintainer.reopen(number)
        soon(lambda: scratch.issue(number).reopened in events, False)
        events.append(scratch.issue(number).reopened)
    assert events[0] == "" and scratch.issue(number).open


def test_a_marker_comes_back_as_it_was_written(scratch, soon):
    """A retry finds its first try by it."""
    began, viewer = scratch.now() - 600, scratch.facts["viewer"]
    number = scratch.open(f"Text\n\n{marker(scratch.label)}")
    soon(lambda: scratch.reader.published_as(scratch.label, viewer, began), number)
    scratch.write("comment", issue=scratch.ids[number], body=f"Text\n\n{marker('note')}")
    (comment,) = scratch.reader.comments(number)  # at once, or a retry would post it twice
    assert (comment.markers, comment.author, comment.by_maintainer) == (("note",), viewer, True)


@pytest.mark.parametrize("reason", ["completed", "not_planned", "duplicate"])
def test_any_close_frees_the_dependant_and_the_parent(scratch, soon, reason):
    def edges():
        issue = scratch.issue(waiting)
        return issue.blockers, scratch.issue(parent).children, scratch.issue(number).parent

    number, waiting, parent = (scratch.open() for _ in range(3))
    ids = scratch.ids
    for operation, other in (("add_blocker", waiting), ("add_sub_issue", parent)):
        scratch.write(operation, issue=ids[other], other=ids[number])
        assert scratch.refusal(operation, issue=ids[other], other=ids[number]) != []
    soon(edges, ((Link(number),), (Link(number),), Link(parent)))

    if reason == "duplicate":
        scratch.write("close_duplicate", issue=ids[number], original=ids[waiting])
    else:
        scratch.write("close", issue=ids[number], reason=reason.upper())
    soon(edges, ((Link(number, open=False),), (), Link(parent)))
    assert scratch.issue(number).state_reason == reason
    soon(lambda: scratch.raw(parent)["subIssuesSummary"], {"total": 1, "completed": 1})


def test_a_blocker_that_is_a_duplicate_names_its_original(scratch, soon):
    blocked, blocker, original = (scratch.open() for _ in range(3))
    scratch.write("add_blocker", issue=scratch.ids[blocked], other=scratch.ids[blocker])
    scratch.write("close_duplicate", issue=scratch.ids[blocker], original=scratch.ids[original])
    soon(lambda: [link.number for link in scratch.issue(blocked).blockers if link.open], [original])
