"""Change JSON text in place, so that whatever is not changed keeps its bytes."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

# The text of empty objects and lists, such as "{ }", by a path such as "/hooks/Stop".
Empties = Mapping[str, str]

_SPACE = " \t\r\n"
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """One entry of an object or a list. Its text is `before + label + text + after`."""

    before: str
    label: str  # the key and its colon; empty in a list
    text: str
    after: str
    key: str
    value: Any


class _Style(NamedTuple):
    newline: str  # empty in a file of one line
    indent: str

    def line(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def dump(self, value: object, depth: int) -> str:
        text = json.dumps(value, indent=self.indent if self.newline else None, ensure_ascii=False)
        return text.replace("\n", self.line(depth))


def empties(text: str) -> dict[str, str]:
    """What `edited` needs to put the empty tables and lists of this text back as they are."""
    body = _body(text)
    if not body or not json.loads(body):
        return {"": text}
    return dict(_empties(body, ""))


def _empties(text: str, path: str) -> Iterator[tuple[str, str]]:
    for member in _members(text):
        if member.value in ({}, []):
            yield f"{path}/{member.key}", member.text
        elif isinstance(member.value, dict) and not path:  # no deeper than a hook event's list
            yield from _empties(member.text, f"/{member.key}")


def edited(text: str, wanted: Mapping[str, Any], keep: Empties) -> str:
    """`text` with the value `wanted`. What `keep` names is emptied, where it would be removed."""
    if not wanted and "" in keep:
        return keep[""]
    if not (body := _body(text)):
        text, body = text + "{}\n", "{}"
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = re.search(r'\n([ \t]*)"', body)
    style = _Style(newline, indent[1] if indent else "  ")
    if json.loads(body) and not indent:
        style = _Style("", "")
    return text.replace(body, _edited(body, wanted, "", keep, style), 1)


def _body(text: str) -> str:
    return text.removeprefix("\ufeff").strip(_SPACE)


def _edited(text: str, wanted: Any, path: str, keep: Empties, style: _Style) -> str:
    depth, found = path.count("/"), json.loads(text)
    if found == wanted:
        return text
    if not isinstance(found, dict | list) or type(found) is not type(wanted):
        return style.dump(wanted, depth)

    old, new = _members(text), []
    pairs = _by_key(old, wanted, path, keep) if isinstance(wanted, dict) else _by_value(old, wanted)
    for member, key, value in pairs:
        if member:
            inner = _edited(member.text, value, f"{path}/{key}", keep, style)
            new.append(member._replace(text=inner))
        else:
            label = f"{json.dumps(key)}: " if isinstance(found, dict) else ""
            before = style.line(depth + 1) or " "
            new.append(_Member(before, label, style.dump(value, depth + 1), "", key, value))
    if not new:
        return (path and keep.get(path)) or text[0] + text[-1]

    # The space inside the brackets stays there, whichever member comes first or last.
    inside = text[1:-1]
    opening = old[0].before if old else style.line(depth + 1)
    closing = inside[len(inside.rstrip(_SPACE)) :] if old else style.line(depth)
    joined = ",".join(one.before + one.label + one.text + one.after for one in new)
    return text[0] + opening + joined.strip(_SPACE) + closing + text[-1]


_Pair = tuple[_Member | None, str, Any]  # the member to edit or None for a new one, key, value


def _by_key(
    old: list[_Member], wanted: dict[str, Any], path: str, keep: Empties
) -> Iterator[_Pair]:
    last = {member.key: member for member in old}  # of a repeated key, the last counts
    for member in old:
        key = member.key
        if member is not last[key]:
            yield member, key, member.value
        elif key in wanted:
            yield member, key, wanted[key]
        elif any(f"{kept}/".startswith(f"{path}/{key}/") for kept in keep):
            yield member, key, type(member.value)()
    yield from ((None, key, value) for key, value in wanted.items() if key not in last)


def _by_value(old: list[_Member], wanted: list[Any]) -> Iterator[_Pair]:
    unused = list(old)
    for value in wanted:
        same = (member for member in unused if member.value == value)
        changed = (member for member in unused if member.value not in wanted)
        if member := next(same, None) or next(changed, None):
            unused.remove(member)
        yield member, "", value


def _members(text: str) -> list[_Member]:
    """The entries of a valid object or list, from its opening bracket to its closing one."""

    def skip_space(start: int) -> int:
        found = _NOT_SPACE.search(text, start)
        return found.start() if found else len(text)

    members, start = [], 1
    while (first := skip_space(start)) < len(text) - 1:
        key, at = "", first
        if text[0] == "{":
            key, at = _DECODER.raw_decode(text, first)
            at = skip_space(skip_space(at) + 1)
        value, end = _DECODER.raw_decode(text, at)
        comma = skip_space(end)
        after = text[end:comma] if text[comma] == "," else ""
        members.append(_Member(text[start:first], text[first:at], text[at:end], after, key, value))
        start = comma + 1
    return members
