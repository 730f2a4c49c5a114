"""Invisible characters, and a quick look for Markdown that may hide text. Both take linear time."""

import re
from collections.abc import Iterator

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

_ENTITY = r"&(?:#([xX])0*([0-9a-fA-F]{1,7});?|#0*([0-9]{1,8});?|[A-Za-z]{2,31};|shy)"

# Searched one by one, since a pattern that starts with a literal is far quicker.
_SIGNS = (
    r"<(?:[!?]|/(?![A-Za-z]))",  # a comment, or what a browser takes for one
    r"\]:",  # a link definition or a footnote
    r"\[(?<![^\\]!\[)[\s>]*+\]\(",  # a link with no text, but not an image
    r"</?[A-Za-z][^\s<>/]*+(?!>)",  # a tag that may have attributes
    r"!\[(?!\])",  # an image with a description
    r"\]\((?![^\s()<\\]*+\))",  # a link that may have a title
)
_TABLE_RULE = r"\n[ \t>]*+(?=.*[|:])(?=.*-)[ \t|:-]++(?!.)"


def without_invisibles(text: str) -> str:
    """Drop control, bidi, tag and zero-width characters, but for those that writing needs."""

    def needed(run: re.Match[str]) -> str:
        spared = re.compile(_NEEDED).match(text, run.start())
        return spared.group() if spared else ""

    return re.sub(f"{_INVISIBLE}{_INVISIBLE}*", needed, text)


def invisible_entities(text: str) -> Iterator[tuple[int, int]]:
    """The span of each entity, such as `&#8203;`, for a character that would be dropped."""
    for found in re.finditer(_ENTITY, text):
        from html import unescape

        start, end = found.span()
        digits = found[2] or found[3]  # less its zeros, of which `int` takes only so many
        char = unescape(f"&#{found[1] or ''}{digits};" if digits else found[0])
        in_place = text[max(0, start - 1) : start] + char + text[end : end + 1]
        if not char or (not without_invisibles(char) and char not in without_invisibles(in_place)):
            yield start, end


def signs_of_hiding(text: str) -> Iterator[int]:
    """Offsets, the first of each kind among them. A text with none need not be parsed."""
    for sign in _SIGNS:
        if found := re.search(sign, text):
            yield found.start()
    if "|" in text:
        yield from (rule.start() + 1 for rule in re.finditer(_TABLE_RULE, text))
    for mark in "`~":
        for fence in re.finditer(f"{mark * 3}.*", text):
            if len(fence[0].lstrip(mark).split()) > 1:  # words after the language
                yield fence.start()
    yield from (start for start, _ in invisible_entities(text))
