"""What a person does that tasksync has no operation for: on github.com, and in the fake GitHub."""

import json
import os
import time
import urllib.request

import pytest
from gql import GraphQLRequest
from graphql import print_ast

from tasksync.github import documents

LIVE_PICTURE = os.environ.get("LIVE_GITHUB_PICTURE")  # This is read before a test scrubs it.

# A test validates these against GitHub's schema, since nothing else runs them before a live run.
BY_HAND = {
    "reopen": "mutation($id: ID!) { reopenIssue(input: {issueId: $id}) { clientMutationId } }",
    "retitle": """mutation($id: ID!, $text: String!) {
        updateIssue(input: {id: $id, title: $text}) { clientMutationId } }""",
    "edit": """mutation($id: ID!, $text: String!) {
        updateIssue(input: {id: $id, body: $text}) { clientMutationId } }""",
    "delete_label": "mutation($id: ID!) { deleteLabel(input: {id: $id}) { clientMutationId } }",
    "close_pr": """mutation($id: ID!) {
        closePullRequest(input: {pullRequestId: $id}) { clientMutationId } }""",
    "squash": """mutation($id: ID!) {
        mergePullRequest(input: {pullRequestId: $id, mergeMethod: SQUASH}) {
            clientMutationId } }""",
    "rename_label": """mutation($id: ID!, $text: String!) {
        updateLabel(input: {id: $id, name: $text}) { clientMutationId } }""",
    "comment_review": """mutation($id: ID!, $text: String!) {
        addPullRequestReview(input: {pullRequestId: $id, event: COMMENT, body: $text}) {
            clientMutationId } }""",
    "remark": """mutation($id: ID!, $path: String!, $text: String!) {
        addPullRequestReview(input: {
            pullRequestId: $id, event: COMMENT, threads: [{path: $path, line: 1, body: $text}]
        }) { clientMutationId } }""",
}


def with_cost(operation):
    return print_ast(documents.stored(operation)).replace("{", "{ rateLimit { cost }", 1)


class Live:
    tries = 30  # GitHub links a pull request and works out a conflict in its own time

    def __init__(self, scratch, token):
        self._scratch, self._token = scratch, token

    def _do(self, name, **values):
        request = GraphQLRequest(BY_HAND[name], variable_values=values)
        assert self._scratch.client.write(request).errors == []

    def wait(self):
        time.sleep(2)

    def reopen(self, number):
        self._do("reopen", id=self._scratch.ids[number])

    def retitle(self, number, text):
        self._do("retitle", id=self._scratch.ids[number], text=text)

    def edit(self, number, text):
        self._do("edit", id=self._scratch.ids[number], text=text)

    def delete_label(self, id):
        self._do("delete_label", id=id)

    def rename_label(self, old, new):
        self._do("rename_label", id=self._scratch.label_ids[old], text=new)

    def comment_review(self, pr, text):
        self._do("comment_review", id=pr["id"], text=text)

    def delete_branch(self, pr, clone):
        clone.delete(f"refs/heads/{pr['headRefName']}")

    def picture(self):
        """No API uploads one, so a person has to have done that."""
        if not LIVE_PICTURE:
            pytest.skip("set LIVE_GITHUB_PICTURE to the address of a picture in that repository")
        return LIVE_PICTURE

    def close_pr(self, pr):
        self._do("close_pr", id=pr["id"])

    def squash(self, pr):
        self._do("squash", id=pr["id"])

    def remark(self, pr, path, text):
        self._do("remark", id=pr["id"], path=path, text=text)

    def post_status(self, pr, context, state):
        """GraphQL has no mutation for this."""
        url = f"https://api.github.com/repos/{self._scratch.repo.name}/statuses/{pr['headRefOid']}"
        body = json.dumps({"context": context, "state": state.lower()}).encode()
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {self._token}"})
        urllib.request.urlopen(request, timeout=30).close()

    def cost_of(self, operation, **values):
        request = GraphQLRequest(with_cost(operation), variable_values=self._scratch.where | values)
        return self._scratch.client.read(request).data["rateLimit"]["cost"]


class Local:
    tries = 1

    def __init__(self, scratch, github, repo):
        self._scratch, self._github, self._repo = scratch, github, repo

    def wait(self):
        """Two seconds pass."""
        for issue in self._repo.issues.values():
            issue.updated_at -= 2
            for event in issue.timeline:
                event.at -= 2

    def reopen(self, number):
        self._repo.issues[number].reopen("you")

    def retitle(self, number, text):
        self._repo.issues[number].retitle(text, "you")

    def edit(self, number, text):
        self._repo.issues[number].edit(text, "you")

    def delete_label(self, id):
        self._repo.labels = {name: one for name, one in self._repo.labels.items() if one != id}

    def rename_label(self, old, new):
        self._repo.rename_label(old, new)

    def comment_review(self, pr, text):
        self._repo.pulls[pr["number"]].review("COMMENTED", "you", text)

    def delete_branch(self, pr, clone):
        self._repo.pulls[pr["number"]].delete_branch(by_git=True)

    def picture(self):
        return self._github.attach(b"GIF89a")

    def close_pr(self, pr):
        self._repo.pulls[pr["number"]].close()

    def squash(self, pr):
        self._repo.pulls[pr["number"]].merge("squash")

    def remark(self, pr, path, text):
        self._repo.pulls[pr["number"]].thread(path, text, "you")

    def post_status(self, pr, context, state):
        self._repo.pulls[pr["number"]].check(context, state, is_status=True)

    def cost_of(self, operation, **values):
        before = self._github.points
        self._scratch.read(operation, **values)
        return self._github.points - before
