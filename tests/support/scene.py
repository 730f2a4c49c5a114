"""A list and a backlog in memory, for the pure planner."""

from collections import defaultdict

from tasksync.claude.task import Task
from tasksync.github.model import Backlog, Issue, Label, WriteResult, assume
from tasksync.github.repo import Repo
from tasksync.lists.model import Entry, ListBinding, Local
from tasksync.lists.peers import Peers
from tasksync.plan.model import Delivery, Remote, SyncInput
from tasksync.plan.planner import plan
from tasksync.plan.request import EVERYTHING, SyncRequest
from tasksync.proof.verdict import no
from tasksync.settings import Settings

REPO = Repo("github.com", "acme/widgets")
PULL = "https://github.com/acme/widgets/pull/9"


class Scene:
    def __init__(self):
        self.backlog = Backlog(REPO.name, "R", Label("L", "tasklist"), Label("P", "in-progress"))
        self.backlog = self.backlog._replace(viewer="you", viewer_id="U", permission="WRITE")
        self.binding, self.local, self.peers = ListBinding(REPO, "/work"), Local(), Peers()
        self.request, self.unlanded, self.now, self.fresh = (
            SyncRequest(writes=EVERYTHING),
            {},
            1000,
            None,
        )
        self.posted = defaultdict(frozenset)
        self.issue(1).issue(2).issue(3).sync()

    def issue(self, number, **fields):
        new = Issue(number, f"I{number}", f"url/{number}", f"Title {number}", "Body", "0" * 64)
        if "body" in fields:
            fields["body_sha"] = fields["body"].encode().hex().ljust(64, "0")
        issue = self.backlog.issues.get(number, new)._replace(**fields)
        issues = {**self.backlog.issues, number: issue}
        gone = {n: why for n, why in self.backlog.gone.items() if n != number}
        return self.github(issues=issues, gone=gone, highest=max(number, self.backlog.highest))

    def github(self, **fields):
        self.backlog = self.backlog._replace(**fields)
        return self

    def unknown(self, number):
        return self.github(issues={n: one for n, one in self.backlog.issues.items() if n != number})

    def unlabel(self, number):
        return self.unknown(number).github(gone={number: "it does not carry the label"})

    def task(self, id, **fields):
        task = self.tasks.get(str(id), Task(str(id), "Local"))
        fields["metadata"] = {**task.metadata, **fields.get("metadata", {})}
        return self.store(tasks={**self.tasks, str(id): task._replace(**fields)})

    def step(self, id, number, status):
        return self.task(
            id, subject=f"[gh#{number}] Step", status=status, metadata={"github_issue": number}
        )

    def note(self, id, words):
        return self.task(id, description=f"{self.tasks[str(id)].description}\n{words}")

    def remove(self, id):
        return self.store(tasks={key: task for key, task in self.tasks.items() if key != str(id)})

    def store(self, **fields):
        self.local = self.local._replace(listing=self.local.listing._replace(**fields))
        return self

    def journal(self, kind, number):
        self.now += 1
        entry = Entry(kind, REPO.key, number, self.now, folder="/work")
        self.local = self.local._replace(journal=(*self.local.journal, entry))
        return self

    def settings(self, **fields):
        self.binding = self.binding._replace(settings=Settings(**fields))
        return self

    def set(self, **fields):
        vars(self).update(fields)
        return self

    def forget(self):
        return self.set(local=self.local._replace(snapshot=Local().snapshot))

    def start(self, number):
        return self.task(number, status="in_progress")

    def complete(self, number):
        return self.task(number, status="completed")

    @property
    def tasks(self):
        return self.local.listing.tasks

    def plan(self):
        self.now += 10
        everything = frozenset([*self.backlog.issues, *self.backlog.gone])
        fresh = everything if self.fresh is None else self.fresh
        read_at = dict.fromkeys(fresh, self.now)
        remote = Remote(self.backlog, read_at, fresh, {n: self.posted[n] for n in fresh})
        deliveries = {n: Delivery() for n in everything}
        deliveries |= {n: Delivery(no(why)) for n, why in self.unlanded.items() if why}
        made = plan(
            SyncInput(
                self.binding, remote, self.local, self.request, self.now, self.peers, deliveries
            )
        )
        self.local = made.after(self.local)
        return made

    def sync(self):
        while mutations := self.plan().mutations:
            self.apply(mutations)
        return self

    def apply(self, mutations):
        for mutation in mutations:
            self.posted[mutation.issue] |= frozenset(mutation.markers)
            self.backlog = assume(self.backlog, WriteResult(mutation, "done"), self.now)
        return self
