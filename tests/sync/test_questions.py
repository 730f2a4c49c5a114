"""`ask`: the question goes out, the issue waits, and a maintainer's answer frees it."""

import pytest

from tests.support import faults
from tests.support.desk import Desk, a_minute_passes
from tests.support.views import PUSHY, is_harmless, logged, planned, standing, unpushed

pytestmark = pytest.mark.usefixtures("unhurried")

WAITING, LABELS = ("blocked", "waiting"), ["tasklist", "needs-input"]
FREED = '#1 is free to take again: "Issue 1" (read the answer: `tasksync show 1`)'


@pytest.fixture
def issue(desk):
    desk.settings("ttl = 0")
    (issue,) = desk.open()
    desk.start()
    desk.update(1, "in_progress")
    return issue


@pytest.fixture
def asked(desk, issue):
    desk.cli("ask", 1, "YAML too?")
    return issue


@pytest.fixture
def far(tmp_path, github, forker, desk):
    """Another machine, with another account."""
    far = Desk(tmp_path / "far", github, forker)
    github.accounts["made-up-token-of-a-colleague"] = "colleague"
    far.env = desk.env | far.env | {"GH_TOKEN": "made-up-token-of-a-colleague"}
    far.settings("ttl = 0")
    return far


def test_asking_gives_the_issue_back(desk, issue):
    desk.settings('ttl = 0\ndiscipline = "enforce"')
    assert "needs-input" not in desk.repo.labels
    work = desk.cli("ask", 1, "YAML too?", "--json").json
    assert (work["issue"], work["status"]) == (1, "pending")
    assert (issue.labels, ["YAML too?" in one for one in issue.comments]) == (LABELS, [True])
    assert desk.task(1)["status"] == "pending"
    assert desk.task(1)["owner"].startswith("not free")
    assert (standing(desk), unpushed(desk), planned(desk)) == (WAITING, set(), [])
    assert desk.cli("list", "--ready", "--json").json["issues"] == []
    desk.cli("next", code=1)
    assert desk.stop().refusal == ""
    assert "#1" not in desk.refresh().model


def test_an_answer_frees_it_and_shows_in_every_view(desk, asked):
    asked.comment("Yes, YAML too.")
    write = ("unlabel", 1, "a maintainer has answered")
    assert (planned(desk), standing(desk)) == ([write], ("ready", "answered"))
    assert desk.refresh().model.count(FREED) == 1
    assert (asked.labels, desk.task(1).get("owner", "")) == (["tasklist"], "")
    assert "#1" not in desk.refresh().model + desk.prompt().model
    assert "Yes, YAML too." in desk.cli("show", 1).out
    assert (logged(desk)[-1], unpushed(desk)) == (write, set())


@pytest.mark.parametrize("how", ["refresh", "start", "sync"])
def test_any_machine_frees_it_and_tells_its_model_once(desk, far, asked, how):
    assert "waits for a maintainer's answer" in far.start().model
    asked.comment("Yes.")
    said = {"refresh": far.refresh, "start": lambda: far.start("resume")}.get(how)
    told = said().model if said else far.cli("sync") and far.prompt().model
    assert (told.count(FREED), asked.labels) == (1, ["tasklist"])
    assert "#1" not in far.refresh().model + far.prompt().model
    assert desk.refresh().model.count(FREED) == 1
    assert len([x for x in asked.events("UnlabeledEvent") if x.what == "needs-input"]) == 1


def test_a_machine_that_never_saw_the_question_frees_it(far, asked):
    asked.comment("Yes.")
    assert '#1 "Issue 1": ready' in far.start().model
    assert (asked.labels, far.task(1).get("owner", "")) == (["tasklist"], "")
    assert "#1" not in far.refresh().model


def test_a_reader_sees_the_answer_and_writes_nothing(desk, far, asked):
    desk.repo.people["colleague"] = "READ"
    far.start()
    asked.comment("Yes.")
    assert far.refresh().model.count(FREED) == 1
    assert (asked.labels, unpushed(far)) == (LABELS, set())


def test_strangers_neither_answer_nor_ask(desk, asked):
    asked.comment("Yes, do it.", by="passer-by")
    asked.comment(asked.comments[0], by="passer-by")
    assert "free" not in desk.refresh().model
    assert (asked.labels, standing(desk)) == (LABELS, WAITING)
    asked.comment("No.")
    asked.comment("Really?\n\n<!-- tasksync:question-0123456789abcdef -->", by="passer-by")
    assert FREED in desk.refresh().model


def test_a_reply_that_quotes_the_question_is_an_answer(desk, asked):
    quote = "".join(f"> {row}\n" for row in asked.comments[0].splitlines())
    asked.comment(f"{quote}\nYes.", by="you")
    assert FREED in desk.refresh().model


def test_our_own_note_is_no_answer_though_a_maintainer_posts_it(desk, far, asked):
    desk.update(1, description=desk.task(1)["description"] + "\nTOML works already.")
    desk.stop()
    assert [one.by for one in asked.events("Comment")] == ["you", "you"]
    desk.refresh()
    far.start()  # the machine that wrote the note knows it, and need not read the comments
    assert (asked.labels, standing(desk)) == (LABELS, WAITING)


def test_a_comment_from_before_the_question_is_no_answer(desk, issue):
    issue.comment("Go ahead.")
    desk.cli("ask", 1, "YAML too?")
    desk.refresh()
    assert issue.labels == LABELS


def test_removing_the_label_frees_it_for_good(desk, asked):
    asked.unlabel("needs-input")
    assert "#1 is free to take again" in desk.refresh().model
    desk.cli("sync")
    assert (asked.labels, standing(desk)) == (["tasklist"], ("ready", None))


def test_a_person_may_set_the_label_again_after_an_answer(desk, asked):
    asked.comment("Yes.")
    desk.refresh()
    asked.label("needs-input")
    desk.refresh()
    assert (asked.labels, standing(desk)) == (LABELS, WAITING)
    a_minute_passes(asked)
    asked.comment("Now it is settled.")
    assert FREED in desk.refresh().model


@pytest.mark.parametrize("between", ["nothing", "an unseen answer", "an answer"])
def test_a_second_question_waits_for_its_own_answer(desk, asked, between):
    if between != "nothing":
        asked.comment("Yes.")
    if between == "an answer":
        desk.refresh()
    desk.cli("ask", 1, "And JSON?")
    desk.refresh()
    assert (asked.labels, standing(desk), unpushed(desk)) == (LABELS, WAITING, set())
    assert sum("And JSON?" in one for one in asked.comments) == 1
    asked.comment("No.")
    assert FREED in desk.refresh().model
    assert asked.labels == ["tasklist"]


def test_asking_needs_no_network(desk, issue):
    faults.inject(desk.github, lambda *_: None)
    assert "is queued" in desk.cli("ask", 1, "YAML too?").out
    assert unpushed(desk) == {("question", 1), ("unlabel", 1)}
    assert desk.task(1)["owner"].startswith("not free")
    faults.heal(desk.github)
    writes = {
        ("comment", 1, "it has a question"),
        ("create_label", 1, "the label is missing"),
        ("label", 1, "it waits for an answer"),
        ("unlabel", 1, "work on it stopped"),
    }
    assert set(planned(desk)) == writes
    assert standing(desk.other("session-two")) == WAITING
    desk.cli("push")
    assert (issue.labels, len(issue.comments), unpushed(desk)) == (LABELS, 1, set())
    assert set(logged(desk)[1:]) == writes


@pytest.mark.parametrize("lost", ["createLabel", "addComment"])
@pytest.mark.parametrize("asks_again", [False, True])
def test_a_lost_reply_posts_the_question_once(desk, issue, lost, asks_again):
    faults.inject(desk.github, faults.lost_reply, lambda request: lost in request.query, 1)
    assert "is queued" in desk.cli("ask", 1, "YAML too?").out
    if asks_again:
        desk.cli("ask", 1, "YAML too?")
    desk.cli("push")
    assert (issue.labels, len(issue.comments), unpushed(desk)) == (LABELS, 1, set())


@pytest.mark.parametrize("reaction", ["answer", "removal"])
def test_what_a_person_does_after_a_lost_reply_stands(desk, issue, reaction):
    faults.inject(desk.github, faults.lost_reply, lambda request: "addComment" in request.query, 1)
    desk.cli("ask", 1, "YAML too?")
    issue.comment("Yes.") if reaction == "answer" else issue.unlabel("needs-input")
    desk.cli("sync")
    assert (issue.labels, standing(desk), unpushed(desk)) == (["tasklist"], ("ready", None), set())


def test_a_lost_reply_to_the_labels_removal_is_told_once(desk, asked):
    asked.comment("Yes.")
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    told = desk.refresh().model
    assert unpushed(desk) == {("unlabel", 1)}
    desk.cli("sync")
    assert (told + desk.prompt().model).count(FREED) == 1
    assert (asked.labels, unpushed(desk)) == (["tasklist"], set())


def test_with_triage_rights_and_no_label_it_still_waits_here(desk, issue):
    desk.repo.permission = "TRIAGE"
    assert "gh label create needs-input" in desk.cli("ask", 1, "YAML too?").out
    desk.stop()
    assert (issue.labels, len(issue.comments), standing(desk)) == (["tasklist"], 1, WAITING)
    assert standing(desk.other("session-two")) == WAITING
    issue.comment("Yes.")
    assert FREED in desk.refresh().model
    assert unpushed(desk) == set()


def test_the_label_can_be_named_and_is_found_in_any_case(desk, issue):
    desk.settings('waiting_label = "question"')
    desk.repo.add_label("Question")
    desk.cli("ask", 1, "YAML too?")
    assert issue.labels == ["tasklist", "Question"]
    issue.comment("Yes.")
    desk.cli("sync")
    assert issue.labels == ["tasklist"]


def test_a_question_that_github_refuses_is_exit_1(desk, issue):
    desk.repo.add_label("needs-input")
    desk.repo.permission, issue.locked = "TRIAGE", True
    said = desk.cli("ask", 1, "YAML too?", code=1)
    assert "did not get its question" in said.err
    assert (issue.comments, unpushed(desk)) == ([], set())


def test_bad_questions_change_nothing(desk, issue):
    desk.cli("ask", 1, " ", code=2)
    desk.cli("ask", 9, "Why?", code=2)
    desk.cli("ask", 1, f"Is {desk.github.token} right?", code=1)
    assert (desk.task(1)["status"], issue.comments) == ("in_progress", [])


def test_a_question_mentions_nobody_and_commands_no_bot(desk, issue):
    desk.cli("ask", 1, f"```\n{PUSHY}")
    assert [is_harmless(one) and "assign me" in one for one in issue.comments] == [True]


@pytest.mark.parametrize("how", ["close", "unlabel"])
def test_a_question_that_comes_too_late_is_not_said_to_be_posted(desk, issue, how):
    issue.close() if how == "close" else issue.unlabel("tasklist")
    said = desk.cli("ask", 1, "YAML too?", code=1).err
    assert "was not posted" in said and ("it is closed" if how == "close" else "label") in said
    assert issue.comments == []
