"""One task of Claude Code's list."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Status = Literal["pending", "in_progress", "completed"]
STATUSES: tuple[Status, ...] = ("pending", "in_progress", "completed")
TEAM_LEAD = "team-lead"
PUBLISH_KEY = "tasksync_publish"  # in the metadata, from the first try to publish the task
NOT_FREE = "not free: "  # an owner that starts so was set by tasksync, to say why

_FIELDS = ("id", "subject", "description", "status", "blocks", "blockedBy", "owner", "metadata")


def prefix(number: int | str) -> str:
    return f"[gh#{number}]"


def without_prefix(subject: str) -> str:
    return re.sub(r"^\[gh#\d+\]\s*", "", subject)


def number_in(typed: str) -> int:
    """An issue's number as people write it: 12, #12 or gh-12. Otherwise 0."""
    found = re.fullmatch(r"(?i)(?:#|gh[-#])?([1-9][0-9]{0,8})", typed.strip())
    return int(found[1]) if found else 0


class Task(NamedTuple):
    id: str
    subject: str
    description: str = ""
    status: Status = "pending"
    blocks: tuple[str, ...] = ()
    blocked_by: tuple[str, ...] = ()
    owner: str = ""
    metadata: Mapping[str, Any] = {}
    rest: Mapping[str, Any] = {}  # activeForm, and whatever a later release adds

    @property
    def issue(self) -> int | None:
        """The issue that the metadata names. The model can write this, so it grants nothing."""
        value = str(self.metadata.get("github_issue"))
        return int(value) if value.isascii() and value.isdigit() and len(value) < 10 else None

    @property
    def named_issue(self) -> int | None:
        """The issue that this is the main task or a step of."""
        found = re.match(r"\[gh#([1-9][0-9]{0,8})\]", self.subject)
        return (self.issue if self.is_mirror else None) or (int(found[1]) if found else None)

    @property
    def is_mirror(self) -> bool:
        return self.issue is not None and "body_sha" in self.metadata


def from_json(data: Any) -> Task | None:
    """None if the shape is not the known one."""
    if not isinstance(data, dict) or data.get("status") not in STATUSES:
        return None
    words = [data.get(name) for name in ("id", "subject", "description")]
    edges = [data.get(name) for name in ("blocks", "blockedBy")]
    owner, metadata = data.get("owner") or "", data.get("metadata") or {}
    if not (isinstance(edges[0], list) and isinstance(edges[1], list)):
        return None
    strings = (*words, *edges[0], *edges[1], owner)
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in strings):
        return None
    return Task(
        id=data["id"],
        subject=data["subject"],
        description=data["description"],
        status=data["status"],
        blocks=tuple(edges[0]),
        blocked_by=tuple(edges[1]),
        owner=owner,
        metadata=metadata,
        rest={name: value for name, value in data.items() if name not in _FIELDS},
    )


def to_json(task: Task) -> dict[str, Any]:
    # Claude Code skips a file with a null in it, so what is unset is left out.
    optional = {"owner": task.owner, "metadata": task.metadata}
    return {
        "id": task.id,
        "subject": task.subject,
        "description": task.description,
        "status": task.status,
        "blocks": task.blocks,
        "blockedBy": task.blocked_by,
        **task.rest,
        **{name: value for name, value in optional.items() if value},
    }
