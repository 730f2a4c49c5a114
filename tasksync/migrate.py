"""Bring the state that an earlier release left up to date. No other file knows an earlier format.

The steps are: leave a marker, stamp the new format, convert, and remove the marker. From the stamp
on, an earlier release leaves the state alone. After a kill the marker is still there, so the next
process converts again, and each conversion passes over what already has today's form.

Every hook imports this file, so a conversion imports what it needs by itself.
"""

import json
import os
from collections.abc import Callable
from typing import Any

from tasksync import files, paths
from tasksync.codec import decode, encode
from tasksync.errors import NewerState

Stored = dict[str, Any]

_PATIENCE = 30  # seconds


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
    for path in _found("lists/*/journal/*-completed.json"):
        _rewrite(path, _completion)
    # These are made again when they are needed. They go last, since a binding takes an id from one.
    caches = ("repos/*/*/cache.json", "repos/*/*/status.json")
    for pattern in (*caches, "hosts/*.json", "places/*.json", "lists/*/applied.json"):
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

    usual = encode(Settings()) | {"close": "unless-pr"}
    chosen: Stored = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            chosen |= {f"{key}.{name}": v for name, v in value.items() if v != usual[key][name]}
        elif value != usual[key]:
            chosen[key] = value
    return chosen


def _completion(old: Stored) -> Stored:
    """Format 1 stored no proof. Up to format 3 fewer checks held a close, so all are replayed."""
    proof = old.get("proof") or {"captured": True}
    return old | {"proof": proof | {"checks_seen": -1}}
