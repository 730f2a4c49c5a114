"""One list's state on disk.

The journal, whispers and notices are folders with a file per item. Adding is a rename and taking
is an unlink, so hooks that never wait need no lock, and damage is confined to one item.
"""

import os
import time
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress

from tasksync import files, paths
from tasksync.claude import places
from tasksync.claude.store import Listing, Store
from tasksync.github.repo import Repo
from tasksync.lists.model import Entry, Line, ListBinding, Local, Record, Snapshot

NO_LIST = ".none"  # no real list has a dot in its name, so this one is always empty
RUN_LIST = ".run"  # what every run is called where a list is asked for; it has no state
AGENT_PREFIX = "tasksync-agent-"  # of the lists that `tasksync run` gives its agents


class ListState:
    def __init__(self, list_id: str) -> None:
        self.id = list_id
        self.folder = paths.list_dir(list_id)
        self.store = Store(list_id)
        self.shelf_mark = f"{paths.state_dir()}/shelved/{list_id}"  # see `shelving`

    @property
    def name(self) -> str | None:
        return None if self.id == NO_LIST else self.id

    def binding(self) -> ListBinding | None:
        if binding := files.load(f"{self.folder}/home.json", ListBinding):
            return binding
        for entry in reversed(self.journal()):  # the file is lost, but unpushed work knows enough
            if entry.folder:
                from tasksync.github.hosts import is_redirected

                repo = Repo(*entry.repo.split("/", 1))
                return ListBinding(
                    repo, entry.folder, redirected=is_redirected(repo.host), ended=True
                )
        return None

    def is_bound(self) -> bool:
        return files.load(f"{self.folder}/home.json", ListBinding) is not None

    def bind(self, binding: ListBinding) -> None:
        self._save("home.json", binding)

    def touch(self) -> None:
        os.utime(f"{self.folder}/home.json")
        self.unshelve()

    def unshelve(self) -> None:
        files.remove(self.shelf_mark)

    def used_at(self) -> float:
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.path.getmtime(f"{self.folder}/home.json")
        return 0

    def snapshot(self) -> Snapshot:
        snapshot = files.load(f"{self.folder}/snapshot.json", Snapshot) or Snapshot()
        if not snapshot.shared:
            return snapshot
        # A record that is lost is rebuilt from its task, as after any damage to a snapshot.
        found = {n: files.load(shared_record(name), Record) for n, name in snapshot.shared.items()}
        return snapshot._replace(records={n: record for n, record in found.items() if record})

    def save_snapshot(self, snapshot: Snapshot) -> None:
        self._save("snapshot.json", snapshot._replace(shared={}))

    def journal(self) -> tuple[Entry, ...]:
        entries = (files.load(path, Entry) for path in self._items("journal"))
        return tuple(sorted(filter(None, entries), key=lambda entry: entry.at))

    def record(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._save(f"journal/{entry.name}", entry, durable=True)

    def forget(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            files.remove(f"{self.folder}/journal/{entry.name}")

    def local(self, binding: ListBinding) -> Local:
        # In this order the store is never older than the journal, so it has the last word.
        journal, snapshot = self.journal(), self.snapshot()
        return Local(snapshot, Listing() if binding.storeless else self.store.read(), journal)

    def mend(self, local: Local) -> None:
        """Set aside the files that `local` could not be read from, and tell the user."""
        read = {entry.name for entry in local.journal}
        unread = [path for path in self._items("journal") if os.path.basename(path) not in read]
        damaged = [path for path in unread if _is_damaged(path, Entry)]
        snapshot = f"{self.folder}/snapshot.json"
        if not local.snapshot.records and _is_damaged(snapshot, Snapshot):
            damaged.append(snapshot)
        for path in damaged:
            moved = files.set_aside(path)
            text = f"A damaged file was set aside as {moved}. Check the list: `tasksync list`."
            self.queue([Line(f"damaged-{paths.digest(path)}", text, for_user=True)])

    def queue(self, lines: Iterable[Line]) -> None:
        batches: dict[str, list[Line]] = {}
        for line in lines:
            batches.setdefault("notices" if line.for_user else "whispers", []).append(line)
        for box, batch in batches.items():
            self._save(f"{box}/{time.time_ns()}-{os.getpid()}.json", batch)

    def withdraw(self, topics: Collection[str]) -> None:
        """Take back the notices that nobody has seen, and that no longer hold."""
        for path, batch in self.waiting("notices").items() if topics else ():
            if any(line.topic in topics for line in batch) and files.remove(path):
                self.queue(line for line in batch if line.topic not in topics)

    def take_whispers(self) -> list[Line]:
        """Of several callers at once, each line goes to one."""
        batches = self.waiting("whispers")
        taken = (line for path, batch in batches.items() if files.remove(path) for line in batch)
        return list(dict.fromkeys(taken))

    def waiting(self, box: str) -> dict[str, list[Line]]:
        """A box's lines, by the file to remove once they are told."""
        return {path: files.load(path, list[Line]) or [] for path in self._items(box)}

    def has(self, box: str) -> bool:
        return bool(self._items(box))

    def taken_over(self) -> list["ListState"]:
        """The orphaned lists whose unsent work this one sends."""
        names = files.load(f"{self.folder}/wards.json", list[str]) or []
        return [ListState(name) for name in names]

    def take_over(self, list_ids: list[str]) -> None:
        files.save(f"{self.folder}/wards.json", list_ids)

    def is_settled(self) -> bool:
        """Whether all that the task files show has been journalled."""
        saved = files.load(f"{self.folder}/settled.json", str) or ""
        return saved.startswith(places.store_stamp(self.id))

    def note(self, name: str, value: object) -> None:
        """Leave a fact for the gate: `settled` or `applied`."""
        files.save(f"{self.folder}/{name}.json", value)

    def _save(self, name: str, value: object, *, durable: bool = False) -> None:
        files.save(f"{self.folder}/{name}", value, durable=durable)
        self.unshelve()

    def _items(self, box: str) -> list[str]:
        return [f"{self.folder}/{box}/{name}" for name in paths.names_in(f"{self.folder}/{box}")]


def every_list(but: Container[str] = ()) -> Iterator[ListState]:
    """Not an agent's: only its supervisor may act on what that says, even after a kill."""
    names = paths.names_in(f"{paths.state_dir()}/lists")
    wanted = (name for name in names if name not in but)
    return (ListState(name) for name in wanted if not name.startswith(AGENT_PREFIX))


def unshelved_lists() -> Iterator[ListState]:
    """All that can have work, a label or a message. There are few, however old the machine is."""
    return every_list(but=shelved_ids())


def shelved_ids() -> set[str]:
    return set(paths.names_in(f"{paths.state_dir()}/shelved"))


def shared_record(name: str) -> str:
    return f"{paths.state_dir()}/records/{paths.safe_name(name)}.json"


def queued_at(path: str) -> float:
    nanoseconds = os.path.basename(path).partition("-")[0]
    return int(nanoseconds) / 1e9 if nanoseconds.isdecimal() else time.time()


def _is_damaged(path: str, kind: type[object]) -> bool:
    return files.load(path, kind) is None and os.path.exists(path)
