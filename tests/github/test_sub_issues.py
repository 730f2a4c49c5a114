"""How many of a parent's sub-issues are open."""

from tasksync.fake_github import resolvers


def test_a_closed_sub_issue_holds_nothing_up_whatever_the_summary_counts(desk, monkeypatch):
    """GitHub does not say whether `completed` counts one that was closed as not planned."""

    def issue_node(view, issue, real=resolvers.issue_node):
        node = real(view, issue)
        return node | {"subIssuesSummary": node["subIssuesSummary"](None) | {"completed": 0}}

    monkeypatch.setattr(resolvers, "issue_node", issue_node)
    parent, child = desk.open(2)
    child.parent = parent
    child.close("NOT_PLANNED")
    desk.start()
    assert desk.task(1)["blockedBy"] == []
