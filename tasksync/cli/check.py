"""`check`: the health of the labelled issues, for a person or for CI."""

import os
import re
import time
from typing import Annotated, Literal

from typer import Exit, Option

from tasksync.cli import pictures, results
from tasksync.cli.context import repository, sync_one
from tasksync.cli.options import JsonOption, LabelOption, RepoOption, Where
from tasksync.cli.terminal import emit, say
from tasksync.cli.views import issue_row
from tasksync.plan.findings import findings, unlinked_blockers
from tasksync.plan.request import SyncRequest
from tasksync.sync import reconcile
from tasksync.sync.fetch import Fetcher
from tasksync.text.wording import counted

# GitHub takes a summary of 1 MB, and Mermaid draws 500 edges and 50,000 characters.
_MOST_FINDINGS, _MOST_NODES, _MOST_EDGES = 500, 100, 450


CheckFormat = Literal["text", "json", "github"]


def check(
    form: Annotated[CheckFormat, Option("--format", case_sensitive=False)] = "text",
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    repo: RepoOption = "",
    label: LabelOption = "",
    as_json: JsonOption = False,
) -> None:
    """Report what makes the labelled issues unfit for agents. Needs only a read token.

    Example: tasksync check --format github --strict
    """
    from tasksync.github.templates import template_labels

    tasks, request = repository(Where(repo, label)), SyncRequest(dry=True)
    binding, (backlog, (run,), *_) = tasks.binding, sync_one(tasks, request)
    closed = []
    open_issues = [issue for issue in backlog.issues.values() if issue.open]
    named = {number for issue in open_issues for number in unlinked_blockers(issue, backlog.name)}
    with Fetcher(binding, request) as github:
        github.reader.start_from(backlog)
        if backlog.label:
            ends = reconcile.loose_ends(github.reader, backlog, binding.settings)
            closed = reconcile.closed_with(binding.settings.progress_label, ends)
        known = {**github.reader.without_text(named - set(backlog.issues)), **backlog.issues}
    blockers = {number for number in named if number in known and known[number].open}
    now = time.time() + backlog.clock_offset
    templates = template_labels(binding.root)
    found = findings(backlog, binding.settings, templates, closed, blockers, now)
    result = results.Check(
        repo=binding.repo.name,
        ok=not any(strict or finding.level == "error" for finding in found),
        open_issues=len(open_issues),
        findings=[results.Finding(**finding._asdict()) for finding in found],
    )
    emit(result, as_json or form == "json", _annotate if form == "github" else _render)
    if form == "github" and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        rows = [issue_row(item) for item in run.items.values() if item.is_listed]
        with open(path, "a", encoding="utf-8") as file:
            file.write(_summary(result, rows))
    raise Exit(0 if result.ok else 1)


def _totals(result: results.Check) -> str:
    errors = sum(finding.level == "error" for finding in result.findings)
    warnings = counted(len(result.findings) - errors, "warning")
    return f"{counted(result.open_issues, 'open issue')}, {counted(errors, 'error')}, {warnings}"


def _render(result: results.Check) -> None:
    for finding in result.findings:
        style = "bold red" if finding.level == "error" else "yellow"
        say((f"{finding.level:<8}", style), finding.message, (f" [{finding.code}]", "dim"))
    say((result.repo, "bold"), f": {_totals(result)}.")


def _annotate(result: results.Check) -> None:
    for finding in result.findings:
        place = f",file={_encoded(finding.file, ':,')}" if finding.file else ""
        print(
            f"::{finding.level} title=tasksync {finding.code}{place}::{_encoded(finding.message)}"
        )
    print(f"{result.repo}: {_totals(result)}.")


def _encoded(value: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found.group()):02X}", value)


def _summary(result: results.Check, rows: list[results.IssueRow]) -> str:
    lines = [f"## tasksync: {_markdown(result.repo)}", "", f"{_totals(result)}.", ""]
    if result.findings:
        lines += ["| Level | Finding |", "|---|---|"]
        lines += [
            f"| {f.level} | {_markdown(f.message)} |" for f in result.findings[:_MOST_FINDINGS]
        ]
    if (rest := len(result.findings) - _MOST_FINDINGS) > 0:
        lines.append(f"| | and {rest:,} more: `tasksync check` |")
    linked = {number for row in rows if row.waits_for for number in (row.number, *row.waits_for)}
    drawn = sorted(rows, key=lambda row: row.number not in linked)[:_MOST_NODES]
    while sum(len(row.waits_for) for row in drawn) > _MOST_EDGES:
        drawn.pop()
    if drawn:
        lines += ["", "```mermaid", pictures.mermaid(drawn), "```"]
    if len(drawn) < len(rows):
        lines += ["", f"{counted(len(rows) - len(drawn), 'more issue')} not drawn."]
    return "\n".join(lines) + "\n"


def _markdown(words: str) -> str:
    return re.sub(r"[!$&*:<>@\[\\\]_`|~]|(?<=www)\.", r"\\\g<0>", words)
