"""One list's state on disk.

The journal, whispers and notices are folders with a file per item. Adding is a rename and taking
is an unlink, so hooks that never wait need no lock, and damage is confined to one item.
"""

import os
import time
from collections.abc import Iterable, Iterator

from tasksync import files, paths
from tasksync.claude.store import Listing, Store
from tasksync.github.model import Repo
from tasksync.sync.state.model import Entry, Home, Line, Local, Snapshot

NO_LIST = ".none"  # no real list has a dot in its name, so this one is always empty


class Ledger:
    def __init__(self, list_id: str) -> None:
        self.id = list_id
        self.folder = paths.list_dir(list_id)
        self.store = Store(list_id)

    @property
    def name(self) -> str | None:
        return None if self.id == NO_LIST else self.id

    def home(self) -> Home | None:
        if home := files.load(f"{self.folder}/home.json", Home):
            return home
        for entry in reversed(self.journal()):  # the file is lost, but unpushed work knows enough
            if entry.folder:
                from tasksync.github.hosts import is_redirected

                repo = Repo(*entry.repo.split("/", 1))
                return Home(repo, entry.folder, redirected=is_redirected(repo.host), ended=True)
        return None

    def is_bound(self) -> bool:
        return files.load(f"{self.folder}/home.json", Home) is not None

    def bind(self, home: Home) -> None:
        files.save(f"{self.folder}/home.json", home)

    def touch(self) -> None:
        os.utime(f"{self.folder}/home.json")

    def used_at(self) -> float:
        return os.path.getmtime(f"{self.folder}/home.json") if self.is_bound() else 0

    def snapshot(self) -> Snapshot:
        return files.load(f"{self.folder}/snapshot.json", Snapshot) or Snapshot()

    def save_snapshot(self, snapshot: Snapshot) -> None:
        files.save(f"{self.folder}/snapshot.json", snapshot)

    def journal(self) -> tuple[Entry, ...]:
        entries = (files.load(path, Entry) for path in self._items("journal"))
        return tuple(sorted(filter(None, entries), key=lambda entry: entry.at))

    def record(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            files.save(f"{self.folder}/journal/{entry.name}", entry, durable=True)

    def forget(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            files.remove(f"{self.folder}/journal/{entry.name}")

    def local(self, home: Home) -> Local:
        # In this order the store is never older than the journal, so it has the last word.
        journal, snapshot = self.journal(), self.snapshot()
        return Local(snapshot, Listing() if home.storeless else self.store.read(), journal)

    def mend(self, local: Local) -> None:
        """Set aside what `local` could not be read from, and tell the user."""
        damaged = [path for path in self._items("journal") if _is_damaged(path, Entry)]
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
            files.save(f"{self.folder}/{box}/{time.time_ns()}-{os.getpid()}.json", batch)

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

    def wards(self) -> list["Ledger"]:
        """The lists of ended sessions whose unpushed work this one sees to."""
        return [Ledger(name) for name in files.load(f"{self.folder}/wards.json", list[str]) or []]

    def is_settled(self, store_stamp: str) -> bool:
        """Whether all that the store shows has been journalled."""
        return files.load(f"{self.folder}/settled.json", str) == store_stamp

    def note(self, name: str, value: object) -> None:
        """Leave a fact for the gate: `wards`, `settled` or `applied`."""
        files.save(f"{self.folder}/{name}.json", value)

    def _items(self, box: str) -> list[str]:
        return [f"{self.folder}/{box}/{name}" for name in paths.names_in(f"{self.folder}/{box}")]


def every_ledger() -> Iterator[Ledger]:
    return map(Ledger, paths.names_in(f"{paths.state_dir()}/lists"))


def _is_damaged(path: str, kind: type[object]) -> bool:
    return files.load(path, kind) is None and os.path.exists(path)
