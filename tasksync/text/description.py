"""An agent's closing message as the description of a pull request.

The parser says which lines are blocks of code. In every other line, whatever could open a tag, an
image, a definition or a code span of several lines is escaped, so that no two parsers can disagree.
"""

import re
import unicodedata
from collections.abc import Iterator

from markdown_it.token import Token

from tasksync.text import incoming
from tasksync.text.markdown import new_parser
from tasksync.text.outgoing import MAX_COMMENT, closing_nothing, harmless
from tasksync.text.screen import screened

_CUT = "\n\n*The rest is cut.*"
_OUR_HEADING = "whattasksyncsaw"  # its letters
_THEIR_HEADING = "What the agent saw"

# GitHub draws these as pictures, which need not show all of their text.
_DRAWN = ("math", "mermaid", "geojson", "topojson", "stl")

_INLINE = re.compile(
    r"(?P<code>(?P<ticks>`{1,20}+)(?!`).{1,1000}?(?<!`)(?P=ticks)(?!`))"
    r"|(?P<tick>\\`|`+)"
    r"|(?P<kept>\\[^<$]|<https?://[\w.~:/?#=%+-]+>|\]\([\w.~:/?#=&%+-]+\)|&(?:lt|gt|amp|quot);)"
    r"|(?P<tag>\\?<(?![\s=]))"
    r"|(?P<entity>&(?=#?\w+;))"
    r"|(?P<image>!++(?=\[))|!+"
    r"|(?P<footnote>\[(?=\^))"
    r"|(?P<target>\](?=[:(]))"  # of a definition, or of a link that has a title
    r"|(?P<formula>\\?\$(?=\$|[^$]{0,200}\\[A-Za-z]))"  # TeX has commands that hide text
)
_ESCAPED = {
    "tag": "&lt;",
    "entity": "&amp;",
    "image": "",  # what is left is a link to it
    "footnote": "\\[",
    "target": "]\\",
    "formula": "\N{FULLWIDTH DOLLAR SIGN}",
}


def description(text: str, limit: int) -> str:
    """Markdown that mentions, commands, closes and hides nothing, in at most `limit` characters.

    Whatever follows it after an empty line is rendered as if it stood alone.
    """
    limit = min(limit, MAX_COMMENT)
    # Dropping a comment can cut a secret in two, and can also join one.
    text = screened(incoming.clean(screened(text)[: 2 * MAX_COMMENT], keeps_attributes=True))
    text = text.strip("\n").rstrip()
    text, ending = (text, "") if len(text) <= limit else (text[: max(0, limit - len(_CUT))], _CUT)
    while len(shown := _defused(text.rstrip()) + ending) > limit:
        if not text:
            return ""
        # Escapes make the text longer, so the share that fits is only a guess.
        share = min(0.98, max(0, limit - len(_CUT)) / len(shown))
        text, ending = text[: int(len(text) * share)], _CUT
    return shown


def _defused(text: str) -> str:
    text = "\n".join(map(_not_ours, closing_nothing(harmless(text)).split("\n")))
    # Text that was inside a tag may now be a table, whose surplus cells GitHub does not show.
    text = incoming.clean("\n".join(_escaped_rows(text)))
    return _closed(closing_nothing(harmless(text)))


def _not_ours(row: str) -> str:
    """tasksync finds its marker and its heading in the raw text, so they go from code too."""
    row = re.sub(r"(?i)<(?=!--\s*tasksync)", incoming.LESS_THAN, row)
    row = re.sub(r"(?i)what[\W_]+tasksync[\W_]+saw", _THEIR_HEADING, row)
    letters = [char for char in unicodedata.normalize("NFKD", row).lower() if char.isalpha()]
    if len(letters) != len(_OUR_HEADING):
        return row
    # A letter of another script can look the same as ours.
    latin = [char == ours for char, ours in zip(letters, _OUR_HEADING, strict=True) if char < "{"]
    return f"### {_THEIR_HEADING}" if len(latin) >= 3 and all(latin) else row


def _blocks(text: str) -> list[Token]:
    """The blocks that the text will have once its tags and definitions are escaped."""
    return new_parser().parse(text.replace("<", "&").replace("]:", "];"))


def _escaped_rows(text: str) -> Iterator[str]:
    rows = text.split("\n")
    kinds = dict.fromkeys(range(len(rows)), "prose")
    for block in _blocks(text):
        first, last = block.map or (0, 0)
        # Right below a paragraph, GitHub may take an indented line for more of that paragraph.
        stands_alone = not first or not rows[first - 1].strip(" \t")
        if block.type == "fence" or (block.type == "code_block" and stands_alone):
            kinds |= dict.fromkeys(range(first, last), "code")
        elif block.type == "table_open":
            kinds |= dict.fromkeys(range(first, last), "table")
        if block.type == "fence" and not _is_language(block.info.strip()):
            rows[first] = rows[first][: rows[first].index(block.markup)] + block.markup
    for index, row in enumerate(rows):
        if kinds[index] == "code":
            yield row
        else:
            cells = re.split(r"(?<!\\)\|", row) if kinds[index] == "table" else [row]
            yield "|".join(_INLINE.sub(_escaped, cell) for cell in cells)


def _is_language(info: str) -> bool:
    return bool(re.fullmatch(r"[\w+#.-]{0,15}", info)) and info.lower() not in _DRAWN


def _escaped(found: re.Match[str]) -> str:
    if found["tick"]:
        return "&grave;" * found[0].count("`")
    if not found["code"]:
        return _ESCAPED.get(found.lastgroup or "", found[0])
    # A bracket before the span and `]:` inside it would make a definition.
    span = re.sub(r"^((?:\\.|[^\[\]\\])*+\]):", r"\1 :", found[0])
    # GitHub takes a backtick that touches an address for a part of that address.
    word_before = found.string[: found.start()].rpartition(" ")[2]
    return f" {span}" if "://" in word_before or "www." in word_before.lower() else span


def _closed(text: str) -> str:
    """A fence inside a list or a quote ends with it. Only one at the top can run on."""
    last = _blocks(f"{text}\n\nnext")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text
