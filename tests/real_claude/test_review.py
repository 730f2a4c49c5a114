from tests.real_claude.test_round_trip import bash, update
from tests.support.claude_rig import Text, ToolUse
from tests.support.views import held


def test_from_a_review_to_the_reworked_completion(claude, desk, model):
    rig, (issue,) = claude(), desk.open()
    desk.settings("ttl = 0")

    def opens_a_pull_request(_):
        desk.repo.open_pr("The work", "Fixes #1", author="you")
        return update(1, "completed")

    model.script(update(1, "in_progress"), opens_a_pull_request, Text("It is in review."))
    assert rig.run_print("work").returncode == 0
    assert (issue.state, held(desk)) == ("OPEN", {1: "pull"})
    assert "Review feedback sets a task back to pending" in model.turns()[0].text  # the rule

    pr, before = desk.repo.pulls[2], len(model.turns())
    pr.review("CHANGES_REQUESTED", body="Nearly there.")
    pr.thread("parser.py", "This drops the last line.")

    def pushes(_):
        pr.push()
        return update(1, "completed")

    steps = ToolUse("TaskList"), bash("tasksync show 1"), update(1, "in_progress"), pushes
    model.script(*steps, Text("Reworked."))
    assert rig.run_print("go on").returncode == 0
    assert "an inline comment is unresolved on pull request #2" in model.turns()[before].text
    listed, shown, started, _ = model.tool_results()[-4:]
    assert "#1 [pending] [gh#1] Issue 1" in listed.text and "not free" not in listed.text
    assert "parser.py" in shown.text and "This drops the last line." in shown.text
    assert not started.is_error

    desk.cli("sync", "--all")
    assert (issue.state, held(desk)) == ("OPEN", {1: "pull"})
    pr.merge()
    desk.cli("sync", "--all")
    assert (issue.state, issue.labels, held(desk)) == ("CLOSED", ["tasklist"], {})
