"""The stored operations in queries/, alone or several to a request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple, cast

from gql import GraphQLRequest
from graphql import (
    REMOVE,
    DefinitionNode,
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    NameNode,
    OperationDefinitionNode,
    SelectionSetNode,
    VariableNode,
    Visitor,
    parse,
    print_ast,
    visit,
)

Call = tuple[str, Mapping[str, Any]]  # an operation's name and its variables


class Answer(NamedTuple):
    data: dict[str, Any]
    errors: list[dict[str, Any]]
    sent_at: float  # on this machine's clock


@cache
def stored(name: str, lacks: tuple[str, ...] = ()) -> DocumentNode:
    """An operation with its fragments, less the fields that the server lacks."""
    names = [name]
    for one in names:  # the fragment IssueFields is in issue_fields.graphql
        spread = re.findall(r"\.\.\.([A-Z]\w+)", _read(one))
        needed = (re.sub(r"\B(?=[A-Z])", "_", fragment).lower() for fragment in spread)
        names += [other for other in dict.fromkeys(needed) if other not in names]
    document = parse("".join(map(_read, names)), no_location=True)
    return cast(DocumentNode, visit(document, _Without(lacks))) if lacks else document


@cache
def _read(name: str) -> str:
    return (files("tasksync") / "queries" / f"{name}.graphql").read_text(encoding="utf-8")


class _Printed(GraphQLRequest):
    """gql prints the document anew for every request, which takes milliseconds."""

    def __init__(self, document: DocumentNode, text: str, values: dict[str, Any]) -> None:
        super().__init__(document, variable_values=values)
        self._text = text

    @property
    def payload(self) -> dict[str, Any]:
        return {"query": self._text, "variables": self.variable_values}


def single(call: Call, lacks: tuple[str, ...] = ()) -> GraphQLRequest:
    return _Printed(*_alone(call[0], lacks), dict(call[1]))


@cache
def _alone(name: str, lacks: tuple[str, ...]) -> tuple[DocumentNode, str]:
    return stored(name, lacks), print_ast(stored(name, lacks))


def alias(index: int) -> str:
    return f"call{index}"


def batch(calls: Sequence[Call], lacks: tuple[str, ...] = ()) -> GraphQLRequest:
    """One request for several operations of one field each. Values still travel as variables.

    The operations share their fragments, so those must use no variable.
    """
    values = {
        f"{key}_{index}": value
        for index, (_, variables) in enumerate(calls)
        for key, value in variables.items()
    }
    return _Printed(*_joined(tuple(name for name, _ in calls), lacks), values)


@lru_cache(maxsize=64)
def _joined(names: tuple[str, ...], lacks: tuple[str, ...]) -> tuple[DocumentNode, str]:
    operations = []
    fragments: dict[str, DefinitionNode] = {}
    for index, name in enumerate(names):
        operation, *own = stored(name, lacks).definitions
        operations.append(cast(OperationDefinitionNode, visit(operation, _Suffix(f"_{index}"))))
        fragments |= {cast(FragmentDefinitionNode, one).name.value: one for one in own}
    fields = tuple(
        replace(cast(FieldNode, one.selection_set.selections[0]), alias=NameNode(value=alias(at)))
        for at, one in enumerate(operations)
    )
    merged = replace(
        operations[0],
        variable_definitions=tuple(v for one in operations for v in one.variable_definitions or ()),
        selection_set=SelectionSetNode(selections=fields),
    )
    document = DocumentNode(definitions=(merged, *fragments.values()))
    return document, print_ast(document)


class _Suffix(Visitor):
    def __init__(self, suffix: str) -> None:
        super().__init__()
        self._suffix = suffix

    def leave_variable(self, node: VariableNode, *_: object) -> VariableNode:
        return VariableNode(name=NameNode(value=node.name.value + self._suffix))


class _Without(Visitor):
    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__()
        self._names = names

    def enter_field(self, node: FieldNode, *_: object) -> object:
        return REMOVE if node.name.value in self._names else None
