"""Remove what a reader of the rendered issue cannot see. Both passes take linear time."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

OPENER = "<!--"

_INVISIBLE = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = r"[\xa9\xae\u203c\u2049\u2122-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING_SCRIPT = r"[\u0620-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff\ufb50-\ufdff]"
_FLAGS = "|".join(  # England, Scotland and Wales are spelled in tag characters
    "".join(chr(0xE0000 + ord(char)) for char in f"{code}\x7f")
    for code in ("gbeng", "gbsct", "gbwls")
)
# Each form leans only on visible neighbours, so what one pass spares, the next spares too.
_NEEDED = (
    rf"(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|[\ufe0e\ufe0f])"
    rf"|(?<=\U0001f3f4)(?:{_FLAGS})"
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    rf"|(?<={_JOINING_SCRIPT})[\u200c\u200d]"
    r"|(?<=[\u1820-\u18aa])[\u180b-\u180f]"
    r"|(?<=[\u3400-\u9fff\U00020000-\U0003ffff])[\ufe00-\ufe02\U000e0100-\U000e011f]"
)

# Inline Markdown is quadratic at worst. In a longer paragraph, nothing counts as code.
_LONGEST_PARAGRAPH = 2_000
_MARK = "\ue000"


def without_invisibles(text: str) -> str:
    """Drop control, bidi, tag and zero-width characters, but for those that writing needs."""

    def needed(run: re.Match[str]) -> str:
        spared = re.compile(_NEEDED).match(text, run.start())
        return spared.group() if spared else ""

    return re.sub(f"{_INVISIBLE}{_INVISIBLE}*", needed, text)


def without_comments(text: str, *, spare_code: bool = True) -> str:
    """Drop HTML comments, also one that forms when another is taken out of its middle."""
    if OPENER not in text:
        return text
    code, shown = _survey(text) if spare_code else (set(), set())
    last_closer = text.rfind("-->")
    kept: list[str] = []
    at = 0
    while (start := text.find(OPENER, at)) >= 0:
        if start in code or (start in shown and start + 2 > last_closer):
            kept += text[at : start + 4]
            at = start + 4
            continue
        kept += text[at:start]
        at = _after_comment(text, start + 2)
        while split := _split_opener(kept, text, at):
            del kept[-split:]
            at = _after_comment(text, at + max(0, 2 - split))
    return "".join(kept) + text[at:]


def _after_comment(text: str, start: int) -> int:
    end = text.find("-->", start)
    return len(text) if end < 0 else end + 3


def _split_opener(kept: list[str], text: str, at: int) -> int:
    """How many characters of an opener end `kept`, if the rest of it comes next."""
    for size in (1, 2, 3):
        if "".join(kept[-size:]) == OPENER[:size] and text.startswith(OPENER[size:], at):
            return size
    return 0


def _survey(text: str) -> tuple[set[int], set[int]]:
    """The offsets of the openers in code, and of those in running text.

    The parser reports no offsets, so each opener carries its own through it.
    """
    if _MARK in text:  # it could forge an offset
        return set(), set()
    marked = re.sub(OPENER, lambda found: f"{OPENER}{_MARK}{found.start()}{_MARK}", text)
    blocks, inlines = _parsers()
    code, prose = [], []
    for token in blocks.parse(marked):
        if token.type in ("fence", "code_block"):
            code.append(token.content)
        elif token.type == "inline" and _MARK in token.content:
            prose.append(token.content)
            if "`" in token.content and len(token.content) <= _LONGEST_PARAGRAPH:
                spans = inlines.parseInline(token.content)[0].children or []
                code += [span.content for span in spans if span.type == "code_inline"]
    return _offsets(code), _offsets(prose)


def _offsets(pieces: list[str]) -> set[int]:
    return {int(found) for found in re.findall(rf"{_MARK}(\d+){_MARK}", "\n".join(pieces))}


@cache
def _parsers() -> "tuple[MarkdownIt, MarkdownIt]":
    from markdown_it import MarkdownIt

    return MarkdownIt().enable("table").disable(["inline", "reference"]), MarkdownIt()
