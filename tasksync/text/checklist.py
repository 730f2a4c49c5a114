"""An issue's checklist, as steps."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it.token import Token

from tasksync.text import incoming
from tasksync.text.markdown import BOX, new_parser


class Step(NamedTuple):
    subject: str  # one safe line, which no other step of the issue has
    text: str  # the item as it was written, with all that is nested in it


class _Item(NamedTuple):
    name: str
    text: str
    under: tuple[str, ...]  # its headings and parent items, outermost first
    list_index: int
    ticked: bool


def unticked(body: str) -> list[Step]:
    """The unticked items of a cleaned body, wherever Markdown shows a box."""
    # Ticked items are named too, so that ticking one renames no other.
    items = list(_items(incoming.printable(body)))
    places = [(item.list_index, item.name, item.text) for item in items]
    once = dict(zip(places, items, strict=True))  # a repeat within one list is the same step
    subjects = dict(zip(once, _subjects(list(once.values())), strict=True))
    steps = (
        Step(subjects[place], item.text)
        for place, item in zip(places, items, strict=True)
        if not item.ticked
    )
    return list(dict.fromkeys(steps))


def _subjects(items: list[_Item]) -> list[str]:
    """Namesakes get their nearest heading or parent, then all of them, then a number."""
    subjects = [item.name for item in items]
    for part in (slice(-1, None), slice(None)):
        counts = Counter(subjects)
        subjects = [
            f"{item.name} ({incoming.line(' / '.join(item.under[part]), 100)})"
            if counts[subject] > 1 and item.under
            else subject
            for item, subject in zip(items, subjects, strict=True)
        ]
    taken, seen = set(subjects), Counter[str]()
    for index, subject in enumerate(subjects):
        seen[subject] += 1
        if seen[subject] > 1:
            while (numbered := f"{subject} ({seen[subject]})") in taken:
                seen[subject] += 1
            subjects[index] = numbered
    return subjects


def _items(body: str) -> Iterator[_Item]:
    tokens, lines = new_parser().parse(body), body.split("\n")
    headings: dict[str, str] = {}  # by tag, "h1" to "h6"
    parents: list[str] = []
    lists: list[int] = []
    for index, token in enumerate(tokens):
        match token.type:
            case "heading_open":
                headings = {tag: words for tag, words in headings.items() if tag < token.tag}
                headings[token.tag] = incoming.line(tokens[index + 1].content, 60)
            case "bullet_list_open" | "ordered_list_open":
                lists.append(index)
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
            case "list_item_close":
                parents.pop()
            case "list_item_open":
                has_words = tokens[index + 1].type == "paragraph_open"
                words = tokens[index + 2].content if has_words else ""
                box = BOX.match(words)
                name = incoming.line(words[box.end() if box else 0 :], 200)
                if box and name:
                    under = tuple(filter(None, [*headings.values(), *parents]))
                    text = _text(lines, token, tokens[index + 2])
                    yield _Item(name, text, under, lists[-1], box[1] != " ")
                parents.append(incoming.line(name, 60))


def _text(lines: list[str], item: Token, words: Token) -> str:
    """The item's source after its box, less the indent and `> ` of what it is nested in."""
    assert item.map and words.map
    first, *rest = lines[words.map[0] : item.map[1]]
    column = first.rindex(words.content.partition("\n")[0])
    margin = first[:column]
    indent = len(margin.rpartition(">")[2].expandtabs(4))
    nesting = (
        rf"^(?:[ \t]*>){{0,{margin.count('>')}}}(?:\t{{1,{indent // 4 or 1}}}| {{0,{indent}}})"
    )
    rows = [first[column + 3 :], *(re.sub(nesting, "", row) for row in rest)]
    return "\n".join(rows).strip()
