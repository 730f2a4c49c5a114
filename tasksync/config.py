"""Read the settings: the user's file, then the repository's, then the environment."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args, get_origin

from tasksync import paths
from tasksync.errors import UsageError
from tasksync.settings import Close, Guards, Settings, Trust

REPOSITORY_FILE = ".tasksync.toml"

TYPES: dict[str, Any] = {
    **{name: kind for name, kind in Settings.__annotations__.items() if name != "guards"},
    **{f"guards.{name}": kind for name, kind in Guards.__annotations__.items()},
}

# How loose a value is, for the settings that a repository's file may only tighten.
_LOOSENESS: dict[str, Any] = {
    "push": int,
    "comment": int,
    "max_closes": int,
    "close": lambda value: -get_args(Close).index(value),
    "trust": lambda value: -get_args(Trust).index(value),
}


class Loaded(NamedTuple):
    settings: Settings
    ignored: tuple[str, ...]  # keys of the repository's file that would have loosened a limit
    repo_from_checkout: bool  # `repo` came from the repository's file, which is a stranger's


def user_file() -> str:
    return f"{paths.config_dir()}/tasksync.toml"


def variable(key: str) -> str:
    return "TASKSYNC_" + key.replace(".", "_").upper()


def environment() -> dict[str, str]:
    """The TASKSYNC_* variables. An empty one counts as unset."""
    found = paths.place_environment().items()
    return {name: value for name, value in found if name.startswith("TASKSYNC_") and value}


def load(root: str, variables: Mapping[str, str]) -> Loaded:
    values = read_file(user_file())
    theirs = read_file(f"{root}/{REPOSITORY_FILE}")
    ours = _read_variables(variables)
    limits = Settings()._asdict() | values
    ignored = tuple(
        key
        for key, looseness in _LOOSENESS.items()
        if key in theirs and looseness(theirs[key]) > looseness(limits[key])
    )
    values |= {key: value for key, value in theirs.items() if key not in ignored} | ours
    guards = {key[7:]: values.pop(key) for key in list(values) if key.startswith("guards.")}
    settings = Settings(**values, guards=Guards(**guards))
    check_labels(settings)
    return Loaded(settings, ignored, "repo" in theirs and "repo" not in ours)


def check_labels(settings: Settings) -> None:
    if not settings.label or not settings.progress_label:
        raise UsageError("`label` and `progress_label` cannot be empty. Give each a label's name.")
    if settings.label.lower() == settings.progress_label.lower():
        raise UsageError(f"`label` and `progress_label` are both {settings.label!r}. Change one.")


def read_file(path: str) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Save it as valid TOML in UTF-8.") from None
    values = {}
    for name, value in table.items():
        nested = value.items() if isinstance(value, dict) else [("", value)]
        for inner, item in nested:
            key = f"{name}.{inner}".rstrip(".").lower().replace("-", "_")
            if key not in TYPES:
                raise _unknown(key, f"in {path}", list(TYPES))
            values[key] = _validate(key, item, f"`{key}` in {path}")
    return values


def _read_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    keys = {variable(key): key for key in TYPES}
    values = {}
    for name, text in variables.items():
        if name not in keys:
            raise _unknown(name, "in the environment", list(keys))
        values[keys[name]] = _validate(keys[name], text, name)
    return values


def _unknown(name: str, where: str, known: list[str]) -> UsageError:
    from difflib import get_close_matches

    close = get_close_matches(name, known, n=1)
    remedy = f"Did you mean `{close[0]}`?" if close else "Remove it, or see docs/settings.md."
    return UsageError(f"Unknown setting {name!r} {where}. {remedy}")


def _validate(key: str, value: object, where: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    kind = TYPES[key]
    if isinstance(value, str):
        value = value.strip()
        if get_origin(kind) is Literal:
            value = value.lower()
        elif get_origin(kind) is tuple:
            value = [part.strip() for part in value.split(",") if part.strip()]
    try:
        adapter = TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))
        valid = adapter.validate_python(value)
    except ValidationError as error:
        raise UsageError(f"{where} cannot be {value!r}. {error.errors()[0]['msg']}.") from None
    if kind in (int, float) and (isinstance(value, bool) or not valid >= 0):
        raise UsageError(f"{where} cannot be {value!r}. Input should be a number, 0 or more.")
    if key.startswith("guards.similar_") and valid > 1:
        raise UsageError(f"{where} cannot be {value!r}. A likeness runs from 0 to 1.")
    return valid


def with_discipline(toml: str, mode: str) -> str:
    """A settings file's text with `discipline` set, and all else as the user wrote it."""
    bom, toml = "\ufeff" * toml.startswith("\ufeff"), toml.removeprefix("\ufeff")
    top = re.split(r"(?m)^(?=\s*\[)", toml, maxsplit=1)[0]
    line = f'discipline = "{mode}"'
    changed, count = re.subn(r"""(?im)^[ \t]*["']?discipline["']?\s*=\s*(["']).*?\1""", line, top)
    ending = "\r\n" if "\r\n" in toml else "\n"
    return bom + (changed + toml[len(top) :] if count else line + ending + toml)
