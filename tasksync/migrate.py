"""Bring the state that an earlier release left up to date. No other file knows an earlier format.

The steps are: leave a marker, stamp the new format, convert, and remove the marker. From the stamp
on, an earlier release leaves the state alone. After a kill the marker is still there, so the next
process converts again, and each conversion passes over what already has today's form.

Every hook imports this file, so a conversion imports what it needs by itself.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from tasksync import files, paths
from tasksync.codec import decode, encode
from tasksync.errors import NewerState

if TYPE_CHECKING:
    from tasksync.git.model import Start, Version

Stored = dict[str, Any]

_PATIENCE = 30  # seconds
_EARLIER_DEFAULTS = {"close": "unless-pr", "trust": "flag", "run.sandbox": False}
_KEPT_OF_WORK = ("git_dir", "tree", "folders", "commits", "branches", "at", "ref")


def bring_up_to_date() -> None:
    """Call this before the state is read. It refuses state that a later release wrote."""
    if _is_up_to_date():
        return
    with files.locked(f"{paths.state_dir()}/format.lock", _PATIENCE):
        if not _is_up_to_date():
            files.write(_marker(), "", durable=True)
            files.write(f"{paths.state_dir()}/format", str(files.FORMAT), durable=True)
            _convert()
            files.remove(_marker())


def _is_up_to_date() -> bool:
    folder = paths.state_dir()
    # The stamp is read before the marker, since they are written in the other order.
    found = files.load(f"{folder}/format", int) or 0
    if found > files.FORMAT:
        raise NewerState(
            f"The state in {folder} has format {found} and this tasksync knows "
            f"format {files.FORMAT}, so it is left alone. Upgrade tasksync."
        )
    if found == files.FORMAT:
        return not os.path.exists(_marker())
    return not paths.names_in(folder)  # a new folder is stamped when it is made


def _marker() -> str:
    return f"{paths.state_dir()}/migrating"


def _convert() -> None:
    for path in _found("lists/*/home.json"):
        _rewrite(path, _binding)
    for path in _found("lists/*/starts/*.json"):
        _rewrite(path, partial(_start, folder=_folder_of(path)))
    for path in _found("lists/*/journal/*-completed.json"):
        _rewrite(path, _completion)
    for path in _found("repos/*/work/*/*.json"):
        _rewrite(path, _work)
    for path in _found("runs/*/[0-9]*.json"):
        _rewrite(path, attempt)
        if (files.load(path, Stored) or {}).get("files"):
            files.write(f"{path.removesuffix('.json')}.kept", "")
    # These are made again when they are needed. They go last, since a binding takes an id from one.
    caches = ("repos/*/*/cache.json", "repos/*/*/status.json")
    notes = ("hosts/*.json", "places/*.json", "lists/*/applied.json", "sessions/*/trail.json")
    for pattern in (*caches, *notes):
        for path in _found(pattern):
            files.remove(path)


def _found(pattern: str) -> list[str]:
    from glob import escape, glob

    return sorted(glob(f"{escape(paths.state_dir())}/{pattern}"))


def _rewrite(path: str, convert: Callable[[Stored], Stored]) -> None:
    """A damaged file stays as it is, for its reader to set aside and tell of."""
    try:
        new = convert(old) if (old := files.load(path, Stored)) else old
    except (LookupError, TypeError, ValueError, AttributeError):
        return
    if new != old:
        before = os.stat(path)
        files.save(path, new, durable=True)
        # A file's time says when its list was last used.
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _binding(old: Stored) -> Stored:
    """Format 1 kept neither the repository's id nor its settings file with a list."""
    from tasksync.lists.cache import Cache
    from tasksync.lists.model import ListBinding

    binding, new = decode(ListBinding, old), dict(old)
    if not binding.repo_id:
        cache = files.load(f"{Cache(binding).folder}/cache.json", Stored) or {}
        new["repo_id"] = cache.get("id", "")
    if not binding.checkout_settings:
        new["checkout_settings"] = json.dumps(_chosen(encode(binding.settings)))
    return new


def _chosen(settings: Stored) -> Stored:
    """The settings that somebody must have set, by their dotted names."""
    from tasksync.settings import Settings

    def dotted(values: Stored) -> Stored:
        tables = {key: value for key, value in values.items() if isinstance(value, dict)}
        inside = {f"{key}.{name}": one for key in tables for name, one in tables[key].items()}
        return {key: value for key, value in values.items() if key not in tables} | inside

    usual = [*dotted(encode(Settings())).items(), *_EARLIER_DEFAULTS.items()]
    return {key: value for key, value in dotted(settings).items() if (key, value) not in usual}


def _completion(old: Stored) -> Stored:
    """Format 1 stored no proof. Up to format 3 fewer checks held a close, so all are replayed."""
    proof: Stored = (old.get("proof") or {}) | {"checks_seen": -1}
    if start := proof.get("start"):
        proof["start"] = _start(start, old["folder"])
    if work := proof.get("work"):
        proof["work"] = _work(work, start)
    if nearby := proof.get("nearby"):
        proof["nearby"] = _work(nearby)
    return old | {"proof": proof | {"earlier": list(map(_work, proof.get("earlier", ())))}}


# Up to format 3, work was found by reflogs and dates. Now a start notes what was there.


def _folder_of(start_path: str) -> str:
    """Shelved lists are many, so git is not asked about them. Then more counts as their work."""
    list_dir = os.path.dirname(os.path.dirname(start_path))
    if os.path.exists(f"{paths.state_dir()}/shelved/{os.path.basename(list_dir)}"):
        return ""
    return str((files.load(f"{list_dir}/home.json", Stored) or {}).get("folder", ""))


def _start(old: Stored, folder: str) -> Stored:
    """Only the start of a task had a fingerprint. That of a list had only a time."""
    if "tips" in old:
        return old
    from tasksync.git.command import Git, GitFailed
    from tasksync.git.model import Start, Version
    from tasksync.git.tree import changes

    known = decode(Start, old)
    tree = known.tree
    start = _as_it_was(tree.root if tree else folder, known.at)._replace(
        branches=known.branches, is_set_aside=known.is_set_aside, is_of_list=not tree
    )
    # Dates have whole seconds, so the commits from just before the start were noted.
    start = start._replace(tips=" ".join([*start.tips.split(), *old.get("earlier", ())]))
    if tree:
        lying = [version for version in start.lying if not version.place.endswith(tree.root)]
        with suppress(GitFailed):  # after some weeks, git collects the start's tree
            found = changes(Git.of(tree.git_dir), tree.head, tree.id)
            lying += (Version(change.path, change.after, (change.before,)) for change in found)
        start = start._replace(tree=tree, tips=f"{tree.head} {start.tips}", lying=tuple(lying))
    return dict(encode(start))


def _as_it_was(folder: str, at: float) -> "Start":
    """What is in the checkout now, less the commits and the edits that are dated `at` or later."""
    from tasksync.git.command import Git, GitFailed, lines
    from tasksync.git.model import Start

    def is_older(version: "Version") -> bool:
        path = f"{version.place.removeprefix('the worktree ')}/{version.path}"
        return os.path.lexists(path) and os.lstat(path).st_ctime < at

    with suppress(GitFailed):
        if folder and (now := _as_it_is(folder)).tree:
            asked = ("rev-list", "--boundary", f"--max-age={int(at)}", "--stdin")
            listed = Git.of(now.tree.git_dir).text(*asked, stdin=lines(now.tips.split())).split()
            beneath = {commit[1:] for commit in listed if commit.startswith("-")}
            tips = " ".join(sorted(beneath | set(now.tips.split()).difference(listed)))
            return now._replace(at=at, tips=tips, lying=tuple(filter(is_older, now.lying)))
    return Start(at)


@cache
def _as_it_is(folder: str) -> "Start":
    from tasksync.proof.work import begin

    return begin(folder)


def _work(old: Stored, old_start: Stored | None = None) -> Stored:
    if "versions" in old:
        return old
    from tasksync.git.command import Git, GitFailed
    from tasksync.git.model import Version

    user, root = "", old["tree"]["root"]
    here = root if os.path.isdir(root) else os.path.dirname(old["git_dir"])
    with suppress(GitFailed):
        user = Git.of(old["git_dir"]).user()[1].lower()
    try:
        versions = _versions(old)
    except GitFailed:  # No branch will ever have this, so the verdict is "unknown".
        versions = [Version(f"commit {old['commits'][-1]}", "unreadable")]
    return {key: old[key] for key in _KEPT_OF_WORK} | {
        "start": _start(old_start or {"at": old.get("began", old["at"])}, here),
        "versions": encode(versions),
        "user": user,
        "uncommitted": list(old["files"]),
    }


def _versions(work: Stored) -> list["Version"]:
    """The last version of each file at each tip of the commits, and the uncommitted ones."""
    from tasksync.git import diff
    from tasksync.git.command import Git
    from tasksync.git.model import FileChange, Version
    from tasksync.git.tree import without_by_products

    git, found = Git.of(work["git_dir"]), list[Version]()
    made = diff.in_log(git, work["commits"], "--no-walk=unsorted", "--diff-merges=combined")
    for tip in work["tips"]:
        reached, last = git.commits([tip], []), dict[str, Version]()
        for change in (one for one in without_by_products(made) if one.commit in reached):
            earlier = last[change.path].earlier if change.path in last else ()
            last[change.path] = Version(change.path, change.after, (*earlier, change.before))
        found += last.values()
    changes = [decode(FileChange, change) for change in work.get("changes", ())]
    for path, new in () if changes else work["files"].items():  # format 2 stored no modes
        old = work["bases"].get(path, "")
        changes.append(FileChange(path, old, new, old and "100644", new and "100644"))
    return found + [Version(change.path, change.after, (change.before,)) for change in changes]


# What runs have left. The remote's part is converted as it is read, since any machine may hold it.


def lease(old: Stored) -> Stored:
    """Up to format 3, all but the holder and the attempts were strings under `notes`."""
    if "notes" not in old:
        return old
    notes: dict[str, str] = old["notes"]
    facts, owed = json.loads(notes.get("facts", "null")), json.loads(notes.get("owed", "{}"))
    pull, entries, handled = owed.get("pull"), owed.get("entries", []), notes.get("handled", "")
    if not pull and notes.get("branch"):
        pull = {"branch": notes["branch"], "body": notes.get("body", "")}
    answer = owed.get("answer")
    if handled and not facts:
        # Format 2 posted no answer, and noted feedback as handled even when the attempt failed.
        handled = "" if old.get("attempts") else handled
        markers = "".join(f"\n<!-- tasksync:answered-{key} -->" for key in handled.split())
        text = f"This feedback was worked on earlier.\n{markers}"
        answer = answer or (handled and {"key": f"earlier-{handled.split()[-1]}", "text": text})
    if answer:  # Whoever sends an entry of a lease fills in its repository and its issue.
        where = {"kind": "answered", "repo": "", "issue": 0, "at": 0, "pull": notes.get("pr", "")}
        entries = [where | {"key": answer["key"], "text": answer["text"]}, *entries]
    return {key: old[key] for key in ("holder", "expires", "term", "attempts") if key in old} | {
        "has_label": bool(notes.get("label")),
        "earlier_branch": notes.get("saved", ""),
        "pull": int(notes.get("pr", 0)),
        "facts": facts,
        "reopened": notes.get("reopened", ""),
        "rejected": int(notes.get("rejected", 0)),
        "handled": handled.split(),
        "repairs": int(notes.get("repairs", 0)),
        "owed_pull": pull,
        "entries": entries,
    }


def attempt(old: Stored) -> Stored:
    """Format 3 named the host, and kept the state of a job at work apart from its report."""
    if "report" in old:
        rest = {"private": old["private"], "remote_tips": old["published"]}
        old = old["report"] | rest | {"is_collected": not old["is_agents_turn"]}
    if "host" not in old:
        return old
    claims = old.get("claims", {})
    proposed = [{"subject": subject} for subject in claims.get("follow_ups", ())]
    return {key: value for key, value in old.items() if key != "host"} | {
        "machine": old["host"] and f"machine-{paths.digest(old['host'])}",
        "had_agent": bool(old.get("session")),
        "claims": claims | {"proposed": proposed},
    }


def finish_earlier_runs(repo_key: str) -> None:
    """A run of format 2 kept task lists and worktrees, which a kill has left on this machine."""
    from tasksync.errors import TasksyncError
    from tasksync.git.folder import remove
    from tasksync.lists.state import AGENT_PREFIX, ListState
    from tasksync.lists.task_list import open_list
    from tasksync.plan.request import EVERYTHING, SyncRequest
    from tasksync.sync import engine

    def owes_comment(state: ListState) -> bool:
        return any(entry.kind in ("asked", "wait", "edited") for entry in state.journal())

    prefix = f"run-{paths.digest(repo_key)}-"
    for name in paths.names_in(f"{paths.state_dir()}/lists"):
        state = ListState(name)
        binding = state.binding() if name.removeprefix(AGENT_PREFIX).startswith(prefix) else None
        is_agents = name.startswith(AGENT_PREFIX)  # Its session ends with each turn of the agent.
        if not binding or not (binding.process.is_gone() if is_agents else binding.is_over()):
            continue
        with suppress(TasksyncError, OSError):  # The list then stays, for the next run.
            if is_agents:
                _remove_worktree(binding.folder)
            elif owes_comment(state):
                engine.sync([open_list(name)], SyncRequest("needed", pull=False, writes=EVERYTHING))
            if is_agents or not owes_comment(state):
                remove(state.store.folder)
                remove(state.folder)


def _remove_worktree(folder: str) -> None:
    """Its work stays on its local branch."""
    from tasksync.git import own_repo
    from tasksync.git.command import Git

    if os.path.isfile(f"{folder}/.git"):
        git = Git(folder, seconds=600)
        git.read("add", "--all")
        commit = own_repo.note(git, "Unfinished work", git.text("write-tree"), ["HEAD"])
        git.read("update-ref", "HEAD", commit)
        git.read("worktree", "remove", "--force", "--force", "--", folder)
        os.rmdir(os.path.dirname(folder))
