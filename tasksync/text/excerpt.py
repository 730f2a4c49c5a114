"""The part of a check's or an Actions job's output that says what failed."""

import re
from collections.abc import Iterable, Iterator

from tasksync.text.incoming import printable
from tasksync.text.wording import counted

_LONGEST_LINE = 400
_ROOM_FOR_A_CUT = 30  # the most that the line which marks a cut takes

_COLOUR = r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b\(B"
_TIMESTAMP = r"(?m)^\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ?"  # as Actions writes it

# Test runners and compilers report a failure in these ways.
_FAILURE = re.compile(
    r"\bFAIL(?:ED|URES?)?\b|^\s*(?:not ok\b|[●✕✖✗✘\u00d7] |\d+\) \S|Failure\b)|^E {2,}\S|^ERROR:? "
    r"|^Traceback \(|^panic: |\bpanicked at\b|^##\[error\]|^\[ERROR\]|^make\S*: \*\*\*"
    r"|(?:^|[:\s])(?:fatal )?error(?:\[\w+\]| TS\d+)?:|^[\s\w.]*(?:Error|Exception)(?::| \[|$)"
    r"|^\S+:\d+:\d+: (?!warning|note)|^\s+\d+:\d+\s+error\b|Segmentation fault"
)
_TROUBLE = re.compile(
    r"(?i)\b(?:errors?|fail(?:s|ed|ing|ures?)?|fatal|assert\w*|expected|exception|timed out"
    r"|not found|no such|cannot|denied)\b"
)
# A test that passed may have any of those words in its name.
_SUCCESS = re.compile(r"\bPASS(?:ED)?\b|^\s*(?:ok\b|[✓✔√]|=== RUN)|\.\.\. ok$")


def failing_part(output: str, limit: int) -> str:
    """The lines that name the failure, some context and the end, in at most `limit` characters.

    Colour codes and Actions' timestamps are dropped. Blank out secrets first: a cut can halve one.
    """
    text = printable(re.sub(_TIMESTAMP, "", re.sub(_COLOUR, "", output)))
    if len(text) <= limit:
        return text
    longest = min(_LONGEST_LINE, limit // 4)
    rows = [_shortened(row, longest) for row in text.rstrip().split("\n")]
    from_the_end = range(len(rows) - 1, -1, -1)
    failures, troubles = _naming(rows, _FAILURE), _naming(rows, _TROUBLE)
    excerpt = _Excerpt(rows)
    excerpt.keep(from_the_end, up_to=limit // 4 + 2 * _ROOM_FOR_A_CUT)
    excerpt.keep(_around(failures[:3], before=2, after=6), up_to=limit * 3 // 5)
    excerpt.keep(failures, up_to=limit * 4 // 5)
    excerpt.keep(_around(failures, before=4, after=12), up_to=limit * 9 // 10)
    excerpt.keep(_around(troubles, before=1, after=2), up_to=limit)
    excerpt.keep(from_the_end, up_to=limit)
    shown = "\n".join(excerpt.lines())
    return shown[max(0, len(shown) - limit) :]  # a tiny limit has no room even for the marks


def _shortened(row: str, longest: int) -> str:
    if len(row) <= longest:
        return row
    half = max(1, longest // 2 - 2)
    return f"{row[:half]} … {row[-half:]}"


def _naming(rows: list[str], sign: re.Pattern[str]) -> list[int]:
    """The rows that have the sign. Of a log line that repeats with other numbers, the first."""
    first: dict[str, int] = {}
    for index, row in enumerate(rows):
        if sign.search(row) and not _SUCCESS.search(row):
            first.setdefault(re.sub(r"\b\d+", "", row), index)
    return list(first.values())


def _around(indexes: list[int], *, before: int, after: int) -> Iterator[int]:
    """Each index, and then its neighbours, the nearest first."""
    for offset in sorted(range(-before, after + 1), key=abs):
        yield from (index + offset for index in indexes)


class _Excerpt:
    """The rows that are kept so far, and their size with the marks of the cuts between them."""

    def __init__(self, rows: list[str]) -> None:
        self.rows = rows
        self.kept = {-1, len(rows)}  # no cut lies beyond either edge
        self.size = _ROOM_FOR_A_CUT

    def keep(self, indexes: Iterable[int], up_to: int) -> None:
        """Keep rows until the next would take the size past `up_to`."""
        for index in indexes:
            if index in self.kept or not 0 <= index < len(self.rows):
                continue
            new_cuts = 1 - (index - 1 in self.kept) - (index + 1 in self.kept)
            size = self.size + len(self.rows[index]) + 1 + new_cuts * _ROOM_FOR_A_CUT
            if size > up_to:
                return
            self.kept.add(index)
            self.size = size

    def lines(self) -> Iterator[str]:
        cut = 0
        for index in range(len(self.rows) + 1):
            if index not in self.kept:
                cut += 1
                continue
            if cut:
                yield f"[… {counted(cut, 'line')} cut …]"
            cut = 0
            yield from self.rows[index : index + 1]
