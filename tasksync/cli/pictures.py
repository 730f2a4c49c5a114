"""The views as a person reads them, at 80 columns."""

import re
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from tasksync.cli import results
from tasksync.cli.terminal import console, draw, local_time, say, verbatim
from tasksync.plan.graph import in_order, reverse
from tasksync.plan.news import state_in_words
from tasksync.sync.pictures import Pictures
from tasksync.text.incoming import line, quoted
from tasksync.text.wording import counted

_SIGNS = {
    "in_progress": ("◐", "yellow"),
    "ready": ("○", "green"),
    "blocked": ("◌", "red"),
    "done": ("●", "cyan"),
    "left_out": ("·", "dim"),
    "closed": ("●", "dim"),
}
_SIGNS_BY_REASON = {
    "in_review": ("◕", "cyan"),
    "assigned": ("◐", "dim"),
    "waiting": ("?", "magenta"),
}
_DEEPEST = 8
_OUTSIDE = "(outside this backlog)"  # its title is unvouched, so it is never read


def _look(row: results.IssueRow) -> tuple[str, str, str]:
    sign, style = _SIGNS_BY_REASON.get(row.reason or "", _SIGNS[row.state])
    return sign, state_in_words(row.state, row.reason), style


def _run_note(row: results.IssueRow) -> str:
    return f"a run leaves it alone: {row.run_note}" if row.run_note else ""


def _heading(result: results.Issues) -> None:
    count = counted(len(result.issues), "issue")
    which = "".join(f", {words}" for words in result.filters)
    say((result.repo, "bold"), (f"  {count} labelled {quoted(result.label)}{which}", "dim"))


def issue_table(result: results.Issues) -> None:
    _heading(result)
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(justify="right", style="bold", no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in result.issues:
        sign, state, style = _look(row)
        notes = [
            row.note,
            _run_note(row),
            row.priority or "",
            counted(row.comment_count, "comment") if row.comment_count else "",
        ]
        notes += [f"task {row.task}"] if row.task not in (None, str(row.number)) else []
        notes += [f"caution: {row.caution}"] if row.caution else []
        aside = "; ".join(filter(None, notes))
        title = Text.assemble(row.title, (f"  ({aside})" if aside else "", "dim"))
        table.add_row(f"#{row.number}", Text(f"{sign} {state}", style), title)
    if result.issues:
        draw(table)


@verbatim()
def issue_detail(issue: results.IssueDetail) -> None:
    sign, state, style = _look(issue)
    say((f"#{issue.number} {issue.title}", "bold"))
    say((f"{sign} {state}", style), (f"  {issue.note}" if issue.note else "", "dim"))
    if issue.run_note:
        say((_run_note(issue), "yellow"))
    for name, values in (("labels", issue.labels), ("assigned", issue.assignees)):
        if values:
            say((f"{name}: ", "dim"), ", ".join(values))
    for step in issue.steps:
        say((f"step {step.id}, {step.status.replace('_', ' ')}: ", "dim"), step.subject)
    _fenced(issue.description)
    if issue.comments_omitted:
        count = counted(issue.comments_omitted, "older comment")
        say("\n", (f"{count} left out: `{issue.comments_command}`", "dim"))
    for comment in issue.comments:
        _fenced(comment.text, f"{comment.author} commented on {comment.at[:10]}")
    if issue.comments_withheld:
        count = counted(issue.comments_withheld, "more comment")
        say("\n", (f"{count} not shown: hidden, or not by a maintainer.", "dim"))
    for pr in issue.pull_requests:
        _pull_request(pr)
    seen = Pictures({one.url: one.path for one in issue.pictures}, issue.pictures_left_out or "")
    if seen.words:
        say("\n", seen.words)


def _pull_request(pr: results.PullRequest) -> None:
    conflict = " It has a merge conflict." if pr.conflicts else ""
    state = " It was closed unmerged." if pr.rejected else conflict
    say("\n", (f"Pull request #{pr.number}", "bold"), f" {pr.url}{state}")
    for request in pr.changes_requested:
        _fenced(request.text, f"{request.author} requested changes on {request.at[:10]}")
    for ask in pr.asks:
        _fenced(ask.text, f"{ask.author} asked for work on {ask.at[:10]}")
    for thread in pr.threads:
        place = quoted(thread.file, 200) + (f", line {thread.line}" if thread.line else "")
        for comment in thread.comments:
            _fenced(comment.text, f"{comment.author}, in an unresolved thread on {place}")
    if pr.failing_checks:
        _fenced(pr.failing_checks, "Failing checks")
    for comment in pr.context:
        _fenced(comment.text, f"For context: {comment.author} wrote on {comment.at[:10]}")
    if pr.withheld:
        count = counted(pr.withheld, "more review comment")
        say("\n", (f"{count} not shown: hidden, too long, or not by a maintainer.", "dim"))


def _fenced(fenced: str, heading: str = "") -> None:
    opening, _, rest = fenced.partition("\n")
    body, _, ending = rest.rpartition("\n")
    say(
        "\n", (heading and f"{heading}\n", "bold"), (opening, "dim"), f"\n{body}\n", (ending, "dim")
    )


def tree(result: results.Graph) -> None:
    """Each issue under the first that it waits for. A long chain starts again at the margin."""
    _heading(result)
    rows, screen = {row.number: row for row in result.issues}, console()
    waits, names = _edges(result.issues)
    for prefix, node, above in _branches(waits):
        row = rows.get(node)
        sign, _, style = _look(row) if row else ("·", "", "dim")
        others = [names[other] for other in waits[node] if other != above]
        aside = f"  ({'also ' * bool(above)}after {', '.join(others[:4])})" if others else ""
        head = Text.assemble((prefix, "dim"), (f"{sign} ", style), (f"{names[node]} ", "bold"))
        title = Text(row.title) if row else Text(_OUTSIDE, "dim")
        title.truncate(max(10, screen.width - head.cell_len - len(aside)), overflow="ellipsis")
        screen.print(Text.assemble(head, title, (aside, "dim")), soft_wrap=True)
    for group in result.cycles:
        say(("cycle: ", "bold red"), " ".join(f"#{number}" for number in group))
    for stack in result.stacks:
        levels = (f"#{level.issue}{_in_pull(level)}" for level in stack)
        say(("stack, from the bottom: ", "bold cyan"), " → ".join(levels))


def _in_pull(level: results.StackLevel) -> str:
    return f" (PR {level.pull_request})" if level.pull_request else ""


def _edges(rows: Sequence[results.IssueRow]) -> tuple[dict[int, list[int]], dict[int, str]]:
    """What each node waits for, and its name. An issue of another repository is a negative node."""
    elsewhere = sorted({name for row in rows for name in row.waits_elsewhere})
    nodes = {name: at - len(elsewhere) for at, name in enumerate(elsewhere)}
    waits = {
        row.number: [*row.waits_for, *map(nodes.__getitem__, row.waits_elsewhere)] for row in rows
    }
    waits = {other: [] for others in waits.values() for other in others} | waits
    return waits, {node: f"#{node}" for node in waits} | {n: name for name, n in nodes.items()}


def _branches(waits: dict[int, list[int]]) -> Iterator[tuple[str, int, int]]:
    dependants, placed = reverse(waits), set()
    for root in in_order(waits):
        stack = [] if root in placed else [("", "", root, 0)]
        placed.add(root)
        while stack:
            prefix, indent, number, above = stack.pop()
            yield prefix, number, above
            room = len(indent) < 3 * _DEEPEST
            children = sorted(child for child in dependants[number] if room and child not in placed)
            placed.update(children)
            for child in reversed(children):
                fork, rail = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
                stack.append((indent + fork, indent + rail, child, number))


def mermaid(
    rows: Sequence[results.IssueRow], stacks: Sequence[Sequence[results.StackLevel]] = ()
) -> str:
    titles = {row.number: line(row.title, 60) for row in rows}
    waits, names = _edges(rows)
    ids = {node: f"n{node}" if node > 0 else f"elsewhere{-node}" for node in waits}
    lines = ["flowchart LR"]
    for node in sorted(waits):
        # Entity codes, so that no character of a title can be Mermaid, Markdown or HTML.
        # Mermaid obeys "direction TB" even between quotes.
        label = f"{names[node]} {titles.get(node, _OUTSIDE)}"
        safe = re.sub(
            r"[!-/:-@\[-`{-~]|(?<=direction)\s", lambda found: f"#{ord(found.group())};", label
        )
        lines.append(f'    {ids[node]}["{safe}"]')
        lines += [f"    {ids[other]} --> {ids[node]}" for other in waits[node]]
    for count, stack in enumerate(stacks, 1):
        order = " → ".join(f"#35;{level.issue}" for level in stack)
        lines.append(f'    subgraph stack{count} ["Stack: {order}"]')
        lines += [*(f"        {ids[level.issue]}" for level in stack), "    end"]
    return "\n".join(lines)


@verbatim()
def log(result: results.Log) -> None:
    if not result.entries:
        say(f"Nothing has been written to {result.repo} from here.")
    for entry in result.entries:
        when = local_time(entry.at)
        issue = f"#{entry.issue}" if entry.issue else ""
        failed = f" ({entry.outcome})" if entry.outcome != "done" else ""
        action = f" {entry.action.replace('_', ' '):<13}"
        say(
            (when, "dim"), (f"{issue:>7} ", "bold"), (action, "cyan"), entry.reason, (failed, "red")
        )
        for row in entry.text.splitlines():
            say(("    │ ", "dim"), row)
