"""Where projects keep their tests, and how a test and a skip are written in each language."""

import re
from bisect import bisect_right
from typing import NamedTuple

# Whatever is in such a folder belongs to the tests: their helpers and their data too.
TEST_FOLDER = (
    r"(?:^|/)(?:[Tt]ests?|spec|e2e|testdata|__(?:tests|mocks|snapshots|fixtures)__"
    r"|src/(?:\w+Test|testFixtures))/"
)
SUPPORT_FILE = r"(?:^|/)conftest\.py$"

_ASSERTION = (
    r"\b(?:assert\w*|refute\w*|expect|must_\w+|wont_\w+|raises|require(?=\.[A-Z])"
    r"|t\.(?:Error|Fatal)f?)\b"
)
_SLASH_COMMENTS = r"^[ \t]*(?://(?!go:build).*|/\*(?s:.*?)(?:\*/|\Z))"


class Layout(NamedTuple):
    suffix: str
    files: str  # those that the usual runners take tests from
    test: str  # from the start of a line, with the group `name`
    skip: str
    comments: str = _SLASH_COMMENTS
    inline: bool = False  # any source file may hold tests


LAYOUTS = {
    "Python": Layout(
        suffix=r"\.py$",
        files=r"(?:^|/)(?:test_[^/]*|[^/]*_tests?|tests?)\.py$",
        test=r"(?:async )?def (?P<name>test\w*)",
        skip=r"\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip)\("
        r"|@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b|\.skipTest\("
        r"|\braise (?:unittest\.)?SkipTest|^collect_ignore|\b__test__ = False",
        comments=r"^[ \t]*#.*|(\"\"\"|''')(?s:.*?)(?:\1|\Z)",
    ),
    "JavaScript and TypeScript": Layout(
        suffix=r"\.[cm]?[jt]sx?$",
        files=rf"{TEST_FOLDER}|[._-](?:test|spec|cy|test-d)\.\w+$|(?:^|/)test\.\w+$",
        test=r"(?:await |Deno\.)?[xf]?(?:it|test)(?:\.\w+)*+"
        r"(?:\((?s:.{0,2000}?)\)(?=\(\s*['\"`]))??\(\s*(?P<quote>['\"`])(?P<name>.*?)(?<!\\)(?P=quote)",
        skip=r"\b(?:it|test|describe|suite|context)(?:\.\w+)?\.(?:skip|skipIf|only|fixme|failing)\b"
        r"|^[ \t]*(?:x(?:it|test|describe)|f(?:it|describe))\(|\b(?:this|t|ctx)\.skip\("
        r"|\{ skip: (?:true|['\"])",
    ),
    "Go": Layout(
        suffix=r"\.go$",
        files=r"_test\.go$",
        test=r"func (?:\([^)\n]*\) )?(?P<name>(?:Test|Fuzz|Example)\w*)",
        skip=r"\b(?:[tf]|tb|T\(\))\.Skip(?:f|Now)?\(|^//go:build ignore",
    ),
    "Rust": Layout(
        suffix=r"\.rs$",
        files=rf"{TEST_FOLDER}|(?:^|[/_])tests?\.rs$",
        test=r"#\[(?:\w+::)*(?:test|rstest)\b(?s:.{0,1000}?)\bfn (?P<name>\w+)",
        skip=r"#\[(?:ignore\b|cfg_attr\(.{0,200}\bignore\b)",
        inline=True,
    ),
    "Java": Layout(
        suffix=r"\.java$",
        files=rf"{TEST_FOLDER}|(?:Tests?|[a-z]IT)\.java$",
        test=r"(?:@(?:Parameterized|Repeated)?Test\b(?s:.{0,2000}?)\bvoid |public void (?=test))"
        r"(?P<name>\w+)",
        skip=r"@(?:Disabled\w*|Ignore)\b|\bassume(?:True|False|That)\(|@Test\(enabled ?= ?false",
    ),
    "Ruby": Layout(
        suffix=r"\.rb$",
        files=r"_(?:spec|test)\.rb$|(?:^|/)(?:spec|test)_[^/]*$",
        test=r"(?:def (?=test_)|x?(?:it|specify|scenario|test)[ (](?=['\"]))"
        r"(?P<quote>['\"])?(?P<name>(?(quote).*?(?<!\\)(?=(?P=quote))|\w+))",
        skip=r"^[ \t]*(?:skip|pending|omit|x(?:it|specify|scenario|describe|context))\b(?! *[=.:])"
        r"|, (?:skip: (?:true|['\"])|:skip\b)",
        comments=r"^[ \t]*#.*|^=begin(?s:.*?)(?:^=end|\Z)",
    ),
}


class FoundTest(NamedTuple):
    name: str
    body: str

    @property
    def assertions(self) -> int:
        return len(re.findall(_ASSERTION, self.body))


class Contents(NamedTuple):
    tests: list[FoundTest]
    skips: list[str]  # for each, the name of its test, or "" if it is for more than one


def layout_of(path: str) -> Layout | None:
    return next((layout for layout in LAYOUTS.values() if re.search(layout.suffix, path)), None)


def is_test(path: str) -> bool:
    """Whether the whole file belongs to the tests. Rust's inline tests do not make it so."""
    if re.search(f"{TEST_FOLDER}|{SUPPORT_FILE}", path):
        return True
    return bool((layout := layout_of(path)) and re.search(layout.files, path))


def may_hold_tests(path: str) -> bool:
    return is_test(path) or bool((layout := layout_of(path)) and layout.inline)


def contents(path: str, text: str) -> Contents:
    """The tests that a runner would find in this file, and the skips. Comments hold neither."""
    if not (layout := layout_of(path)):
        return Contents([], [])
    text = re.sub(layout.comments, "", text, flags=re.MULTILINE)
    is_run = layout.inline or re.search(layout.files, path)
    heads = list(re.finditer(rf"(?m)^(?P<indent>[ \t]*+){layout.test}", text)) if is_run else []
    starts = [head.start() for head in heads]
    limits = [*starts[1:], len(text)]
    ends = [_end_of(head, limit) for head, limit in zip(heads, limits, strict=False)]
    skips = []
    for skip in re.finditer(layout.skip, text, re.MULTILINE):
        following = bisect_right(starts, skip.start())
        if following and skip.start() < ends[following - 1]:
            skips.append(heads[following - 1]["name"])
        elif following < len(heads) and skip[0].startswith(("@", "#[", "mark.")):
            skips.append(heads[following]["name"])
        else:
            skips.append("")
    tests = [FoundTest(h["name"], text[h.end() : end]) for h, end in zip(heads, ends, strict=True)]
    return Contents(tests, skips)


def _end_of(head: re.Match[str], limit: int) -> int:
    """A test ends at the first line that is indented no deeper, and is not part of its head."""
    outside = re.compile(rf"\n[ \t]{{0,{len(head['indent'])}}}[^\s){{]")
    found = outside.search(head.string, head.end(), limit)
    return found.start() if found else limit
