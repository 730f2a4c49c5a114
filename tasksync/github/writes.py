"""Every write to GitHub. The caller has read each issue in this run and saw its label."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from tasksync.errors import Refused, TasksyncError, Unreachable
from tasksync.github import documents
from tasksync.github.client import Answer, Client
from tasksync.github.model import Backlog, Label, Mutation, Receipt
from tasksync.github.replies import Edge, Named, parse

PER_REQUEST = 5
LABEL_LOOK = ("5319e7", "Mirrored into Claude Code's task list")
PROGRESS_LOOK = ("fbca04", "Someone is working on this")

_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "UNPROCESSABLE")


class Interrupted(Exception):
    """A request failed, and its mutations may or may not have been applied."""

    def __init__(self, failure: TasksyncError, receipts: list[Receipt]) -> None:
        self.failure, self.receipts = failure, receipts


async def send(
    client: Client, backlog: Backlog, mutations: Sequence[Mutation]
) -> AsyncIterator[list[Receipt]]:
    """Send the mutations in order, and yield the receipts of each request."""
    creation = [mutation for mutation in mutations if mutation.kind == "create_label"]
    rest = [mutation for mutation in mutations if mutation.kind != "create_label"]
    if creation:  # alone and first, because the others need its id
        (receipt,) = await _send(client, backlog, creation)
        yield [receipt]
        if receipt.outcome == "done":
            backlog = backlog._replace(progress_label=Label(receipt.detail, creation[0].text))
        else:
            yield [receipt._replace(mutation=one) for one in rest if one.kind == "label"]
            rest = [one for one in rest if one.kind != "label"]
    for start in range(0, len(rest), PER_REQUEST):
        yield await _send(client, backlog, rest[start : start + PER_REQUEST])


async def _send(client: Client, backlog: Backlog, some: Sequence[Mutation]) -> list[Receipt]:
    try:
        answer = await client.write(documents.batch([_call(one, backlog) for one in some]))
    except TasksyncError as failure:
        receipts = [Receipt(one, "unknown", str(failure)) for one in some]
        raise Interrupted(failure, receipts) from None
    return [_receipt(client, one, answer, documents.alias(at)) for at, one in enumerate(some)]


def _call(mutation: Mutation, backlog: Backlog) -> documents.Call:
    if mutation.kind == "create_label":
        return _label_call(backlog, mutation.text, PROGRESS_LOOK)
    values = {"issue": backlog.issues[mutation.issue].id}
    if mutation.kind in ("label", "unlabel") and backlog.progress_label:
        values["label"] = backlog.progress_label.id
    elif mutation.kind == "assign":
        values["user"] = backlog.viewer_id
    elif mutation.kind == "comment":
        values["body"] = mutation.text
    return mutation.kind, values


def _label_call(backlog: Backlog, name: str, look: tuple[str, str]) -> documents.Call:
    values = {"repository": backlog.id, "name": name, "color": look[0], "description": look[1]}
    return "create_label", values


def _receipt(client: Client, mutation: Mutation, answer: Answer, alias: str) -> Receipt:
    errors = [error for error in answer.errors if (error.get("path") or [alias])[0] == alias]
    if (payload := answer.data.get(alias)) is not None and not errors:
        created = parse(Named, payload, "label").id if mutation.kind == "create_label" else ""
        return Receipt(mutation, "done", created)
    error = errors[0] if errors else {"message": "no result"}
    refused = error.get("type") in _REFUSALS
    return Receipt(mutation, "refused" if refused else "unknown", client.said(error))


async def create_label(client: Client, backlog: Backlog, name: str, look: tuple[str, str]) -> None:
    await _write_one(client, _label_call(backlog, name, look), f"create the label {name!r}")


async def create_issue(
    client: Client, backlog: Backlog, label: Label, title: str, body: str
) -> int:
    values = {"repository": backlog.id, "title": title, "body": body, "label": label.id}
    data = await _write_one(client, ("create_issue", values), "create the issue")
    return parse(Edge, data, "createIssue", "issue").number


async def _write_one(client: Client, call: documents.Call, what: str) -> dict[str, Any]:
    answer = await client.write(documents.single(call))
    for error in answer.errors:
        if error.get("type") in _REFUSALS:
            raise Refused(
                f"GitHub refused to {what}: {client.said(error)}. Use a token with write access "
                "to issues, or ask a maintainer."
            )
        raise Unreachable(f"Could not {what}: {client.said(error)}. It is safe to try again.")
    return answer.data
