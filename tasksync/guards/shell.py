"""The simple commands in a line of Bash, in order, as tree-sitter parses it."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

MAX_SCRIPT = 200_000

_WRITING = (">", ">>", ">|", "&>", "&>>")
_TRANSPARENT = ("program", "subshell", "compound_statement", "do_group")


class Command(NamedTuple):
    words: tuple[str, ...]
    writes: tuple[str, ...] = ()  # where its output is redirected
    stdin: str = ""  # a here-document
    decisive: bool = True  # if it fails, so does the whole line
    variables: tuple[str, ...] = ()  # NAME=value, set for this command alone
    subshells: tuple[int, ...] = ()  # those that it is in, outermost first
    is_piped: bool = False  # it reads the output of the command before it


def commands(script: str) -> list[Command]:
    root = _parser().parse(script[:MAX_SCRIPT].encode(errors="replace")).root_node
    walk = _Walk()
    try:
        return list(walk.node(root, True))
    except RecursionError:
        return []


@cache
def _parser() -> Parser:
    """The grammar is loaded without its package, whose imports cost as much as Python's start."""
    package = find_spec("tree_sitter_bash")
    folders = package.submodule_search_locations if package else []
    if not (grammar := PathFinder.find_spec("tree_sitter_bash._binding", folders)):
        raise ImportError("tree_sitter_bash has no grammar")
    return Parser(Language(module_from_spec(grammar).language()))


class _Walk:
    def __init__(self) -> None:
        self._errexit = self._pipefail = False
        self._subshells: tuple[int, ...] = ()

    def node(self, node: Node, decisive: bool, checked: bool = False) -> Iterator[Command]:
        """`checked`: `set -e` would see this node fail, even if later commands follow."""
        outside = self._subshells
        if node.type in ("subshell", "command_substitution"):
            self._subshells += (node.start_byte,)
        parts = [child for child in node.named_children if child.type != "comment"]
        if node.type == "command":
            yield from self._command(node, decisive or checked)
        elif node.type == "declaration_command":
            for part in parts:
                yield from self.node(part, False)
            yield Command(tuple(map(_word, node.children)), subshells=outside)
        elif node.type == "redirected_statement":
            yield from self._redirected(node, decisive, checked)
        elif node.type == "pipeline":
            for part in parts:
                counts = self._pipefail or part == parts[-1]
                yield from self.node(part, decisive and counts, checked and counts)
        elif node.type == "list":
            either = any(child.type == "||" for child in node.children)
            gives_up = re.fullmatch(r"exit( +([1-9]\d*|\$\?))?|false", _source(parts[-1]))
            left = (decisive or checked) if either and gives_up else decisive and not either
            yield from self.node(parts[0], left)
            yield from self.node(parts[-1], decisive and not either, checked and not either)
        elif node.type in _TRANSPARENT:
            for part in parts:
                waited = not part.next_sibling or part.next_sibling.type != "&"
                last = part == parts[-1] and node.type != "do_group"
                counts = (decisive or checked) and waited
                kept = node.type != "do_group" and _exits_with_status_of(part, parts[-1])
                yield from self.node(part, counts and (last or kept), counts and self._errexit)
        elif node.type != "function_definition":
            for part in parts:
                yield from self.node(part, False)
        self._subshells = outside

    def _command(self, node: Node, decisive: bool) -> Iterator[Command]:
        for part in node.named_children:  # substitutions run first
            yield from self.node(part, False)
        named = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(_word(part) for part in named if part)
        if words[:1] == ("set",):
            self._errexit |= any(re.fullmatch(r"-[a-z]*e[a-z]*|errexit", word) for word in words)
            self._pipefail |= "pipefail" in words and "+o" not in words
        variables = (_word(part) for part in node.children if part.type == "variable_assignment")
        before = node.prev_sibling or (node.parent and node.parent.prev_sibling)
        piped = before is not None and before.type in ("|", "|&")
        yield Command(words, _targets(node), "", decisive, tuple(variables), self._subshells, piped)

    def _redirected(self, node: Node, decisive: bool, checked: bool) -> Iterator[Command]:
        # The grammar hangs whatever follows `<<EOF` on its line under the here-document.
        documents = [part for part in node.named_children if part.type == "heredoc_redirect"]
        inside = [part for document in documents for part in document.named_children]
        rest = [p for p in inside if not p.type.startswith("heredoc") and p.type != "file_redirect"]
        stdin = "".join(_source(part) for part in inside if part.type == "heredoc_body")
        writes = tuple(target for one in (node, *documents) for target in _targets(one))
        body = node.child_by_field_name("body")
        *earlier, last = list(self.node(body, decisive and not rest, checked) if body else ()) or [
            Command(())
        ]
        yield from earlier
        yield last._replace(writes=last.writes + writes, stdin=stdin)
        for part in rest:
            yield from self.node(part, decisive, checked)


def _exits_with_status_of(node: Node, last: Node) -> bool:
    """As in `pytest; status=$?; clean-up; exit $status`."""
    following = node.next_named_sibling
    if not following or following.type != "variable_assignment":
        return False
    saved = re.fullmatch(r"(\w+)=\$\?", _source(following))
    return bool(saved and re.fullmatch(rf'exit +"?\$\{{?{saved[1]}\}}?"?', _source(last)))


def _targets(node: Node) -> tuple[str, ...]:
    return tuple(
        _word(target)
        for redirect in node.named_children
        if redirect.type == "file_redirect" and any(c.type in _WRITING for c in redirect.children)
        if (target := redirect.child_by_field_name("destination"))
    )


def _word(node: Node) -> str:
    """A word without its quotes. Expansions stay as written."""
    source = _source(node)
    if node.type in ("concatenation", "command_name", "variable_assignment"):
        return "".join(map(_word, node.children))
    if node.type == "raw_string":
        return source[1:-1]
    if node.type == "string":
        return re.sub(r'\\(["\\$`])', r"\1", source[1:-1])
    return re.sub(r"\\(.)", r"\1", source)


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
