"""The text of a pull request: the agent's part, and a section that is tasksync's own. Pure."""

import re
import textwrap
from collections.abc import Collection, Sequence

from tasksync import paths
from tasksync.github.model import ANSWERED, Issue, marker
from tasksync.runner.pull_request.facts import Facts, Proposal, rows
from tasksync.text import incoming, outgoing, screen
from tasksync.text.description import description

LIMIT = 65_000  # characters; GitHub takes 65,536

_BEGIN = marker("facts")
_SECTION = rf"(?s){_BEGIN}((?:(?!{_BEGIN}).)*?)<!-- tasksync:end-([\w-]*) -->"
_HOW_TO_ASK = (
    "To ask for a change, leave a review, an inline comment, or a comment that starts with "
    "`/tasksync`."
)
_HOW_TO_SPLIT = "To have these made into sub-issues, answer with a comment `/tasksync split`."
_MOST_PROPOSALS, _QUESTION = 100, 30_000  # tasks, and characters of their descriptions
_SKIPS_CI = r"(?i)\[(skip[ _-][\w -]{1,30}|[\w -]{1,30}[ _-]skip|no[ _-]ci)\]|\*{3}(NO_CI)\*{3}"


def title_of(issue: Issue, proposed: str = "", subjects: Sequence[str] = ()) -> str:
    """`proposed` is the agent's title, and `subjects` are those of its own commits."""
    chosen = proposed.strip() or (subjects[0] if len(subjects) == 1 else "") or issue.title
    shown = outgoing.unmentioned(screen.line(chosen, 240))
    # A squash makes the title a commit's subject.
    return skipping_no_ci(outgoing.closing_nothing(shown))[:250]


def skipping_no_ci(message: str) -> str:
    """A commit's message with `[skip ci]` and its kin reworded, so that no CI obeys them."""
    message = re.sub(_SKIPS_CI, lambda found: f"({found[1] or found[2]})", message)
    return re.sub(r"(?im)^(\s*skip)-(checks\s*:)", r"\1 \2", message)


def body_of(number: int, said: str, facts: Facts, proposed: Sequence[Proposal] = ()) -> str:
    """`said` is the agent's closing message."""
    opening, ours = f"Fixes #{number}", _section(facts)
    theirs = _agents_part(said, proposed, LIMIT - len(opening + ours) - 4)
    return "\n\n".join([opening, theirs, ours])


def with_facts(body: str, facts: Facts) -> str:
    """The body with a new section. All else stays, as do lines that a person put in the old one."""
    body = incoming.plain(body)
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


def answer(said: str, head: str, keys: Sequence[str], proposed: Sequence[Proposal] = ()) -> str:
    """The comment after a rework. With no `head`, nothing has changed."""
    heading = (
        f"The agent has worked on this pull request, which is now at {head[:10]}. Its answer:"
        if head
        else "The agent changed nothing. Its answer:"
    )
    theirs = _agents_part(said, proposed, outgoing.MAX_COMMENT - 100 * (len(keys) + 1))
    return f"{heading}\n\n{theirs}\n\n{answered(keys)}".rstrip()


def sections(said: str, headings: Collection[str]) -> tuple[str, dict[str, str]]:
    """What the agent wrote above the first of these headings, and what it wrote below each."""
    parts, current = {"": list[str]()}, ""
    for row in said.split("\n"):
        if row.startswith("#") and (name := row.strip("#`* \r")) in headings:
            current = name
        else:
            parts.setdefault(current, []).append(row)
    texts = {name: "\n".join(rows).strip() for name, rows in parts.items()}
    return texts.pop(""), texts


def proposal_to_split(proposed: Sequence[Proposal]) -> str:
    """For a question. That is posted as a block of code, which neither renders nor wraps."""
    texts = []
    for place, task in enumerate(shown := proposed[:_MOST_PROPOSALS], 1):
        text = incoming.clean(screen.screened(task.description), keeps_attributes=True).strip()
        share = _QUESTION // len(shown)
        rows = (text if len(text) <= share else f"{text[:share]} [cut]").splitlines()
        wrapped = "\n".join(textwrap.fill(row, 90, break_long_words=False) for row in rows)
        texts.append(f"{_name(place, task)}\n{textwrap.indent(wrapped, '   ')}".rstrip())
    return "\n\n".join(["The agent proposes these tasks:", *texts, _HOW_TO_SPLIT] if texts else ())


def _name(place: int, task: Proposal) -> str:
    order = f" (after {', '.join(map(str, task.after))})" if task.after else ""
    return f"{place}. {incoming.line(task.subject)}{order}"


def answered(keys: Sequence[str]) -> str:
    """The unseen lines by which every machine knows that this feedback has been worked on."""
    return "\n".join(marker(ANSWERED + key) for key in keys)


def proposals(proposed: Sequence[Proposal], limit: int = 30_000) -> str:
    """The tasks in full. If they do not fit in `limit` characters, each gets an equal share."""
    if not proposed:
        return ""
    heading = "### Tasks that the agent proposes"
    if len(proposed) > _MOST_PROPOSALS:
        heading += f" (the first {_MOST_PROPOSALS} of {len(proposed):,})"
    heading += f"\n\n{_HOW_TO_SPLIT}"
    texts = []
    for place, task in enumerate(proposed[:_MOST_PROPOSALS], 1):
        texts.append(f"#### {_name(place, task)}\n\n{task.description}")
    shown = "\n\n".join([heading, *(description(text, limit) for text in texts)])
    if len(shown) <= limit:
        return shown
    share = max(0, (limit - len(heading)) // len(texts) - 2)
    return "\n\n".join([heading, *(description(text, share) for text in texts)])


def _agents_part(said: str, proposed: Sequence[Proposal], limit: int) -> str:
    tasks = proposals(proposed, limit // 2)
    said = description(said, limit - len(tasks) - 2).strip()
    return "\n\n".join(filter(None, (said or "The agent gave no description.", tasks)))


def _section(facts: Facts) -> str:
    """Its last line has a digest of each of the others, so that a person's edit can be told."""
    lines = ["### What tasksync saw", "", *(f"- {row}" for row in rows(facts)), "", _HOW_TO_ASK]
    digests = "-".join(_digest(line) for line in lines if line)
    return "\n".join([_BEGIN, *lines, marker(f"end-{digests}")])


def _digest(row: str) -> str:
    return paths.digest(row.strip())
