"""The scratch repository, as tasksync's own client and stored operations reach it."""

import time

from tasksync.github import documents, writes
from tasksync.github.reads import Reader
from tasksync.github.replies import at_path
from tasksync.github.repo import Repo


class Scratch:
    """Each test has labels of its own, so it sees no other's issues."""

    def __init__(self, client, name, label):
        self.client, self.repo = client, Repo("github.com", name)
        self.label, self.progress = label, f"{label}-doing"
        self.where = dict(zip(("owner", "name"), name.split("/"), strict=True))
        self.reader = Reader(client, self.repo, self.label, self.progress)
        self.facts = next(self.reader.fill("")).facts
        self.label_ids, self.ids = {}, {}  # of what the test made, by name and by number

    def read(self, operation, **values):
        return self.client.read(documents.single((operation, self.where | values)))

    def attempt(self, operation, **values):
        return self.client.write(documents.single((operation, values)))

    def write(self, operation, **values):
        answer = self.attempt(operation, **values)
        assert answer.errors == []
        return next(iter(answer.data.values()))

    def refusal(self, operation, **values):
        """The types of the errors that a write gets."""
        return [error.get("type") for error in self.attempt(operation, **values).errors]

    def new_label(self, name):
        color, description = writes.LABEL_LOOK
        values = {"repository": self.facts["id"], "color": color, "description": description}
        return values | {"name": name}

    def label_id(self, name):
        if name not in self.label_ids:
            self.label_ids[name] = self.write("create_label", **self.new_label(name))["label"]["id"]
        return self.label_ids[name]

    def open(self, body=""):
        values = {"repository": self.facts["id"], "title": "Contract test", "body": body}
        number = self.note(self.write("create_issue", **values)["issue"]["number"])
        self.write("label", issue=self.ids[number], label=self.label_id(self.label))
        return number

    def note(self, number):
        """Take an issue as the test's own, to be closed afterwards."""
        self.ids[number] = self.reader.issue_id(number)
        assert self.ids[number], "an issue cannot be read straight after it is made"
        return number

    def issue(self, number):
        """As tasksync understands it. None while the label does not show."""
        return next(self.reader.look_up([number])).issues.get(number)

    def raw(self, number):
        """As GitHub sends it."""
        answer = self.read("lookup", progress=self.progress, number=number)
        assert answer.errors == []
        return at_path(answer.data, "repository", "issue")

    def pr(self, number):
        return next(self.reader.look_up([], [number])).prs[number]

    def listing(self, size, after=None, *, opening=True):
        """The variables of `backlog`, `sweep` and `changes`."""
        values = {"label": self.label, "progress": self.progress, "size": size, "after": after}
        return values | {"opening": opening, "viewer": opening}

    def now(self):
        return time.time() + self.client.clock_offset
