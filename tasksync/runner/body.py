"""The text of a pull request: the agent's part, and a section that is tasksync's own. Pure."""

import re
from collections.abc import Sequence

from tasksync import paths
from tasksync.github.model import ANSWERED, Issue, marker
from tasksync.proof import run_receipt
from tasksync.proof.run_receipt import Facts
from tasksync.runner.reporting import Claims
from tasksync.text import incoming, outgoing
from tasksync.text.description import description

LIMIT = 65_000  # characters; GitHub takes 65,536

_BEGIN = marker("facts")
_SECTION = rf"(?s){_BEGIN}((?:(?!{_BEGIN}).)*?)<!-- tasksync:end-([\w-]*) -->"
# The lines that release 0.2 wrote. One that a person has edited is theirs, and does not match.
_EARLIER_HEADING = "Made by Claude Code under `tasksync run`. What tasksync saw:"
_EARLIER_ROW = (
    rf"(?m)^(?:{re.escape(_EARLIER_HEADING)}|- Commits: [0-9a-f, ]+(?: and [\d,]+ more)?"
    r"|- Passed on the final tree: `[^`\n]*`|- No check is set .* none was run\.)$\n*"
)
_HOW_TO_ASK = (
    "To ask for a change, leave an inline comment, or a comment that starts with `/tasksync`."
)
_UNCHANGED = (
    "The agent changed nothing, so the feedback still stands. Unless you withdraw it, an agent "
    "tries again while attempts are left, and then the issue waits for you. Its answer:"
)
_MOST_FOLLOW_UPS = 20


def title_of(issue: Issue, claims: Claims, subjects: Sequence[str]) -> str:
    """`subjects` are those of the agent's own commits."""
    chosen = claims.title.strip() or (subjects[0] if len(subjects) == 1 else "") or issue.title
    shown = outgoing.unmentioned(incoming.line(outgoing.without_private(chosen), 240))
    return outgoing.closing_nothing(shown)[:250]  # A squash makes it a commit's subject.


def body_of(number: int, claims: Claims, facts: Facts) -> str:
    opening, ours = f"Fixes #{number}", _section(facts)
    return "\n\n".join([opening, _agents_part(claims, LIMIT - len(opening + ours) - 4), ours])


def with_facts(body: str, facts: Facts) -> str:
    """The body with a new section. All else stays, as do lines that a person put in the old one."""
    body = incoming.plain(body)
    if _EARLIER_HEADING in body and _BEGIN not in body:
        body = re.sub(_EARLIER_ROW, "", body)
    before, theirs, after = body, [], ""
    if found := re.search(_SECTION, body):
        before, after = body[: found.start()], body[found.end() :]
        ours = found[2].split("-")
        theirs = [row for row in found[1].split("\n") if row.strip() and _digest(row) not in ours]
    section = _section(facts)
    kept = "\n".join(theirs), section, after.strip()
    if len(before := before.rstrip()) > (room := max(0, LIMIT - sum(map(len, kept)) - 6)):
        opening, _, rest = before.partition("\n")
        before = f"{opening}\n\n{description(rest, max(0, room - len(opening) - 2))}"
    return "\n\n".join(filter(None, (before, *kept)))


def carrying(body: str, number: int, pull: int) -> str:
    """The body of a pull request that another was merged into, so that it closes both issues."""
    row = f"Fixes #{number}, whose pull request #{pull} was merged into this branch."
    return body if row in body else f"{row}\n{body}"


def answer(claims: Claims, head: str, keys: Sequence[str]) -> str:
    """The comment after a rework. With no `head`, nothing has changed."""
    heading = (
        f"The agent has worked on this pull request, which is now at {head[:10]}. Its answer:"
        if head
        else _UNCHANGED
    )
    said = _agents_part(claims, outgoing.MAX_COMMENT - 100 * len(keys))
    return f"{heading}\n\n{said}\n\n{answered(keys)}".rstrip()


def answered(keys: Sequence[str]) -> str:
    """The unseen lines by which every machine knows that this feedback has been worked on."""
    return "\n".join(marker(ANSWERED + key) for key in keys)


def _agents_part(claims: Claims, limit: int) -> str:
    subjects = (incoming.line(subject, 200) for subject in claims.follow_ups[:_MOST_FOLLOW_UPS])
    proposed = ""
    if rows := "\n".join(f"- {subject}" for subject in subjects):
        proposed = description(f"Follow-ups that the agent proposes:\n\n{rows}", 6_000)
    said = description(claims.description, limit - len(proposed) - 2).strip()
    return "\n\n".join(filter(None, (said or "The agent gave no description.", proposed)))


def _section(facts: Facts) -> str:
    """Its last line has a digest of each of the others, so that a person's edit can be told."""
    bullets = [f"- {row}" for row in run_receipt.rows(facts)]
    rows = ["### What tasksync saw", "", *bullets, "", _HOW_TO_ASK]
    digests = "-".join(_digest(row) for row in rows if row)
    return "\n".join([_BEGIN, *rows, marker(f"end-{digests}")])


def _digest(row: str) -> str:
    return paths.digest(row.strip())
