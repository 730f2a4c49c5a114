"""Parse JSON with the standard library's C scanner alone.

`json` wraps the same scanner, but imports `re` and `enum`, which would be a third of a quiet hook.
"""

from _json import make_scanner

TYPE_CHECKING = False  # importing `typing` would cost as much again
if TYPE_CHECKING:
    from typing import Any


class _Options:
    strict, parse_int = True, int
    parse_float = parse_constant = float

    def __getattr__(self, hook: str) -> None:
        """No hook is wanted, and each release of Python may ask for more of them."""


_scan = make_scanner(_Options())  # type: ignore[arg-type]


def loads(raw: bytes) -> "Any":
    """Raises ValueError, as `json.loads` does."""
    text = raw.decode(errors="replace").removeprefix("\ufeff").strip()
    try:
        value, end = _scan(text, 0)
    except (StopIteration, SystemError):  # it finds no JSONDecodeError to raise without `json`
        end = -1
    if end != len(text):
        raise ValueError("not JSON")
    return value
