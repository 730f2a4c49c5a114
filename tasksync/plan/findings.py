"""What makes a labelled backlog unfit for agents. Pure."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from tasksync.github.model import Backlog, Issue
from tasksync.plan import fields, graph, prs
from tasksync.settings import Settings
from tasksync.text import outgoing
from tasksync.text.incoming import quoted
from tasksync.text.wording import numbers

IDLE_DAYS = 7

_WAITS = (
    r"(?<!not )(?<!n't )(?<!no longer )(?<![a-z])(?:blocked[ -]by|depend(?:s|ent)?[ -](?:up)?on)"
)
_BETWEEN = r"(?:[\s:,*_&+-]|\[[ x]\]|and\b|issues?\b){0,20}"  # as in "**: #1 and #2", or a list
_ASIDE = r"(?: ?\([^()\n]{0,200}\))?"  # as in "#1 (the schema) and #2"
_ITEM = r"\n[ \t]*(?:[-*+]|\d{1,3}[.)]) "
_LIST = rf"[ \t:*_]{{0,20}}(?:\s{{0,8}}?{_ITEM}[^\n]*)+"


class Finding(NamedTuple):
    level: Literal["error", "warning"]
    code: str
    message: str
    issue: int | None = None
    file: str | None = None


def findings(
    backlog: Backlog,
    settings: Settings,
    templates: Mapping[str, Sequence[str]],
    closed_in_progress: Sequence[int],
    open_blockers: Collection[int],
    now: float,
) -> list[Finding]:
    """`templates` has the labels that each issue template applies.

    `open_blockers` has those of `unlinked_blockers` that are open issues, labelled or not.
    """
    vetted = fields.vetted(backlog, settings).issues
    naming = prs.by_keyword(backlog)
    issues = {
        number: prs.with_prs(issue, backlog, naming.get(number, ()))
        for number, issue in sorted(vetted.items())
        if issue.open
    }
    found = list(_errors(backlog, issues, settings, templates))
    for issue in issues.values():
        unlinked = [n for n in unlinked_blockers(issue, backlog.name) if n in open_blockers]
        for code, words in _warnings(issue, issues, unlinked, now):
            message = f"#{issue.number} {quoted(issue.title, 50)} {words}"
            found.append(Finding("warning", code, message, issue.number))
    for number in closed_in_progress:
        words = f"#{number} is closed and still labelled in progress. Run `tasksync sync --all`."
        found.append(Finding("warning", "stale-progress", words, number))
    wanted = sum(fields.passes_filters(one, settings, backlog.viewer) for one in issues.values())
    if wanted > settings.max_tasks:
        words = f"{wanted} issues are open and max_tasks is {settings.max_tasks}, so a list "
        found.append(
            Finding("warning", "too-many", f"{words}misses some. Raise it, or label fewer.")
        )
    return found


def _errors(
    backlog: Backlog,
    issues: Mapping[int, Issue],
    settings: Settings,
    templates: Mapping[str, Sequence[str]],
) -> Iterator[Finding]:
    label = quoted(settings.label)
    if backlog.label is None:
        yield Finding("error", "no-label", f"There is no label {label}. Run `tasksync init`.")
    for code, words in fields.why_none_can_come(backlog, settings).items():
        yield Finding("error", code, words)
    for group in graph.cycles(graph.dependencies(issues)):
        words = f"{numbers(group, 10)} block each other, so none can start. Remove one dependency."
        yield Finding("error", "cycle", words, group[0])
    for path, labels in templates.items():
        if settings.label.lower() in map(str.lower, labels):
            words = (
                f"The template {quoted(path)} applies {label}, so anyone can put text before an "
                "agent. Take the label out of it."
            )
            yield Finding("error", "template", words, file=path)


def unlinked_blockers(issue: Issue, repo: str) -> list[int]:
    """The numbers that its body says that it waits for, and that it has no edge to."""
    reference = outgoing.reference(repo)
    prose = re.sub(r"(?s)```.*?(?:```|$)|~~.*?~~|`[^`\n]*`", " ~ ", issue.body)
    prose = re.sub(f"(?i){_WAITS}{_LIST}", lambda found: _bare_items(found[0], reference), prose)
    claims = re.finditer(rf"(?i){_WAITS}(?:{_BETWEEN}{reference}{_ASIDE})+", prose)
    bare = (re.sub(r"\([^()\n]*\)", " ", claim.group()) for claim in claims)
    named = (int(n) for claim in bare for n in re.findall(f"(?i){reference}", claim))
    linked = {link.number for link in (*issue.blockers, *issue.children) if not link.elsewhere}
    return sorted(set(named) - linked - {issue.number})


def _bare_items(text: str, reference: str) -> str:
    """A list under "Blocked by", with only the first issue that each of its items names."""
    head, *items = re.split(_ITEM, text)
    firsts = (re.search(rf"(?i){reference}(?:{_BETWEEN}{reference})*", item) for item in items)
    return " ".join([head, *(first[0] for first in firsts if first), "~"])


def _warnings(
    issue: Issue, issues: Mapping[int, Issue], unlinked: Sequence[int], now: float
) -> Iterator[tuple[str, str]]:
    if unlinked:
        yield (
            "unlinked-blocker",
            f"says that it waits for {numbers(unlinked)}, but GitHub has no such dependency, so an "
            'agent may start it too early. Add it there, under "Relationships".',
        )
    for blocker in issue.blockers:
        if blocker.number and blocker.open and (blocker.elsewhere or blocker.number not in issues):
            where = "in another repository" if blocker.elsewhere else "unlabelled"
            yield (
                "unseen-blocker",
                f"waits for {blocker.name}, which is {where}, so no agent will do it.",
            )
    if (parent := issue.parent) and not parent.open:
        name = f"{parent.elsewhere}#{parent.number}"
        yield "closed-parent", f"is open, but its parent {name} is closed. Close or detach it."
    is_idle = now - max(issue.updated_at, issue.progress_at) > IDLE_DAYS * 86_400
    if issue.in_progress and is_idle and not issue.open_pulls:  # With one, it waits for review.
        yield "stale-progress", f"is in progress but idle for over {IDLE_DAYS} days. Release it."
    if issue.suspect:
        yield "outsider", f"was {issue.suspect}. Read it, and apply the label again."
    if issue.had_hidden_text:
        yield "hidden-text", "has hidden text, which agents do not get. Look at its source."
