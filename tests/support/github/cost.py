"""What a request costs, by GitHub's published formula."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    OperationType,
    SelectionSetNode,
    get_operation_ast,
    value_from_ast_untyped,
)


def points(document: DocumentNode, variables: Mapping[str, Any]) -> int:
    """A connection is fetched once for each parent it could have. A hundred fetches are a point."""
    operation = get_operation_ast(document)
    if not operation or operation.operation is OperationType.MUTATION:
        return 1
    fragments = {
        one.name.value: one.selection_set
        for one in document.definitions
        if isinstance(one, FragmentDefinitionNode)
    }
    values = {
        one.variable.name.value: value_from_ast_untyped(one.default_value)
        for one in operation.variable_definitions or ()
        if one.default_value
    } | dict(variables)

    def argument(node: Any, *names: str) -> Any:
        given = (one.value for one in node.arguments or () if one.name.value in names)
        return next(filter(None, (value_from_ast_untyped(one, values) for one in given)), None)

    def fields(selections: SelectionSetNode | None) -> Iterator[FieldNode]:
        for one in selections.selections if selections else ():
            conditions = {rule.name.value: argument(rule, "if") for rule in one.directives or ()}
            if conditions.get("skip") or not conditions.get("include", True):
                continue
            if isinstance(one, FieldNode):
                yield one
            elif isinstance(one, FragmentSpreadNode):
                yield from fields(fragments[one.name.value])
            elif isinstance(one, InlineFragmentNode):
                yield from fields(one.selection_set)

    def fetches(asked: Iterable[FieldNode], parents: int) -> int:
        # Fields that share a name in the reply are one field.
        merged: dict[str, list[FieldNode]] = {}
        for one in asked:
            merged.setdefault((one.alias or one.name).value, []).append(one)
        total = 0
        for same in merged.values():
            inner = [child for one in same for child in fields(one.selection_set)]
            size = argument(same[0], "first", "last")
            if isinstance(size, int) and any(one.name.value != "totalCount" for one in inner):
                total += parents + fetches(inner, parents * size)
            else:
                total += fetches(inner, parents)
        return total

    return max(1, (fetches(fields(operation.selection_set), 1) + 50) // 100)
