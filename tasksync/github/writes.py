"""Every write to GitHub. In this run, the caller has seen each issue's label, or published it."""

from collections.abc import Iterator, Sequence
from typing import Any

from tasksync.errors import TasksyncError
from tasksync.github import documents, refusals
from tasksync.github.client import Client
from tasksync.github.documents import Answer
from tasksync.github.model import Backlog, Issue, Mutation, WriteResult, assume
from tasksync.github.reads import Reader
from tasksync.github.replies import Edge, Named, parse

PER_REQUEST = 5

LABEL_LOOK = ("5319e7", "Mirrored into Claude Code's task list")
PROGRESS_LOOK = ("fbca04", "Someone is working on this")
WAITING_LOOK = ("d876e3", "An agent has asked a question, and waits for a maintainer")


def send(
    reader: Reader, backlog: Backlog, mutations: Sequence[Mutation]
) -> Iterator[tuple[list[WriteResult], TasksyncError | None]]:
    """Send the mutations in order. Yields each request's results, and its failure if it had one."""
    rest = [mutation for mutation in mutations if mutation.kind != "create_label"]
    # Alone and first, because the others need the new label's id.
    for creation in (mutation for mutation in mutations if mutation.kind == "create_label"):
        (result,), failure = _send(reader.client, backlog, [creation])
        yield [result], failure
        # GitHub refuses a name that is taken, so another worker may have been a moment quicker.
        name = creation.label or creation.progress_name
        if result.outcome == "refused" and (theirs := reader.label(name)):
            result = WriteResult(creation, "done", theirs.id)
        if result.outcome == "done":
            backlog = assume(backlog, result, 0)
        else:
            stranded = [one for one in rest if (one.kind, one.label) == ("label", creation.label)]
            yield [result._replace(mutation=one) for one in stranded], None
            rest = [one for one in rest if one not in stranded]
    for start in range(0, len(rest), PER_REQUEST):
        yield _send(reader.client, backlog, rest[start : start + PER_REQUEST])


def _send(
    client: Client, backlog: Backlog, some: Sequence[Mutation]
) -> tuple[list[WriteResult], TasksyncError | None]:
    try:
        answer = client.write(documents.batch([_call(one, backlog) for one in some]))
    except TasksyncError as failure:  # they may or may not have been applied
        return [WriteResult(one, "unknown", str(failure)) for one in some], failure
    return [_result(client, one, answer, documents.alias(at)) for at, one in enumerate(some)], None


def _call(mutation: Mutation, backlog: Backlog) -> documents.Call:
    kind, name = mutation.kind, mutation.label
    if kind == "create_label":
        look = WAITING_LOOK if name else PROGRESS_LOOK
        return _label_call(backlog, name or mutation.progress_name, look)
    values = {"issue": backlog.issues[mutation.issue].id}
    label = backlog.other_labels.get(name.lower()) if name else backlog.progress_label
    if kind in ("label", "unlabel") and label:
        values["label"] = label.id
    elif kind == "assign":
        values["user"] = backlog.viewer_id
    elif kind == "comment" and mutation.thread:
        return "reply", {"thread": mutation.thread, "body": mutation.body}
    elif kind == "comment":
        values["body"] = mutation.body
        if mutation.pr:
            values["issue"] = backlog.prs[mutation.pr].id
    elif kind == "close" and mutation.original:
        return "close_duplicate", {**values, "original": mutation.original}
    elif kind == "close":
        values["reason"] = mutation.close_reason.upper() or "COMPLETED"
    return kind, values


def _label_call(backlog: Backlog, name: str, look: tuple[str, str]) -> documents.Call:
    values = {"repository": backlog.id, "name": name, "color": look[0], "description": look[1]}
    return "create_label", values


def _result(client: Client, mutation: Mutation, answer: Answer, alias: str) -> WriteResult:
    errors = [error for error in answer.errors if (error.get("path") or [alias])[0] == alias]
    if (payload := answer.data.get(alias)) is not None and not errors:
        created = parse(Named, payload, "label").id if mutation.kind == "create_label" else ""
        return WriteResult(mutation, "done", created)
    error = errors[0] if errors else {"message": "no result"}
    refused = refusals.is_final(error)
    return WriteResult(mutation, "refused" if refused else "unknown", client.said(error))


def create_label(client: Client, backlog: Backlog, name: str, look: tuple[str, str]) -> None:
    _write_one(client, _label_call(backlog, name, look), f"create the label {name!r}")


def create_issue(client: Client, backlog: Backlog, title: str, body: str) -> int:
    values = {"repository": backlog.id, "title": title, "body": body}
    data = _write_one(client, ("create_issue", values), "create the issue")
    return parse(Edge, data, "createIssue", "issue").number


def add_label(client: Client, backlog: Backlog, issue: Issue) -> None:
    """Opt an issue that `create_issue` made in."""
    values = {"issue": issue.id, "label": backlog.label and backlog.label.id}
    _write_one(client, ("label", values), f"label #{issue.number}")


def add_edge(client: Client, kind: str, issue: Issue, other: Issue, what: str) -> None:
    """`kind` is "add_blocker", for `other` to block `issue`, or "add_sub_issue"."""
    _write_one(client, (kind, {"issue": issue.id, "other": other.id}), what)


def _write_one(client: Client, call: documents.Call, what: str) -> dict[str, Any]:
    answer = client.write(documents.single(call))
    remedy = "Use a token with write access to issues, or ask a maintainer."
    refusals.raise_any(client, answer, what, remedy)
    return answer.data
