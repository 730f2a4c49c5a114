"""NamedTuples to JSON and back, with their types checked.

pydantic would do this, but hooks that never wait read these files and cannot afford to import it.
"""

from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

T = TypeVar("T")


def encode(value: Any) -> Any:
    if isinstance(value, str | int):
        return value
    if hasattr(value, "_fields"):
        return dict(zip(value._fields, map(encode, value), strict=True))
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return value


def decode(kind: type[T], data: object) -> T:
    """Build `kind` from parsed JSON, or raise ValueError. Fields with defaults may be absent."""
    try:
        value: T = _decoder(kind)(data)  # type: ignore[arg-type]
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"not a {kind.__name__}") from error
    return value


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda data: data
    if origin is Annotated:
        return _decoder(arguments[0])
    if origin is Literal:
        return lambda data: arguments[arguments.index(data)]
    if origin in (UnionType, Union):  # only ever `X | None`
        some = _decoder(arguments[0])
        return lambda data: None if data is None else some(data)
    if origin in (tuple, list):
        item, as_list = _decoder(arguments[0]), _decoder(list)
        return lambda data: origin(map(item, as_list(data)))
    if origin in (dict, Mapping):
        key, value = arguments[0], _decoder(arguments[1])
        return lambda data: {key(name): value(item) for name, item in data.items()}
    if hasattr(kind, "_fields"):
        fields = {name: _decoder(field) for name, field in kind.__annotations__.items()}
        return lambda data: kind(
            **{name: fields[name](item) for name, item in data.items() if name in fields}
        )
    accepted = (int, float) if kind is float else kind

    def plain(data: Any) -> Any:
        if not isinstance(data, accepted) or data != data:  # NaN differs from itself
            raise TypeError(kind)
        return data

    return plain
