"""Read the settings: the user's file, then the repository's, then the environment."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args, get_origin

from tasksync import paths, safe_files
from tasksync.codec import decode
from tasksync.errors import UsageError
from tasksync.settings import MAY_ADD, Guards, Run, Say, Settings

REPOSITORY_FILE = ".tasksync.toml"
MAX_BYTES = 100_000

Values = dict[str, Any]  # by key, such as "ttl" or "run.lease"

_TABLES: dict[str, Any] = {"guards": Guards, "run": Run}
_NO_BRANCH = r"^[-/]|^refs/|\.\.|@\{|[\x00-\x20\x7f~^:?*[\\]"
_PREFIXES = r"^(?:TASKSYNC_(?:GUARDS_|RUN_)?|guards\.|run\.)"


class Declared(NamedTuple):
    kind: Any
    say: Say
    form: str  # such as "labels", for a kind that allows less than its type does

    @classmethod
    def of(cls, annotation: Any) -> "Declared":
        kind, *form, say = get_args(annotation)
        return cls(kind, say, "".join(form))


TYPES = {
    prefix + name: Declared.of(annotation)
    for prefix, fields in (("", Settings), ("guards.", Guards), ("run.", Run))
    for name, annotation in fields.__annotations__.items()
    if name not in _TABLES
}

# What tasksync does in the user's name when a repository's file changes one of these.
_WRITES = {
    "progress_label": "put the label {!r} on issues that you start",
    "waiting_label": "put the label {!r} on issues that wait for an answer",
    "assign": "assign you to issues that you start",
}


class Loaded(NamedTuple):
    settings: Settings
    ignored: tuple[str, ...]  # keys of the repository's file that would have loosened a limit
    repo_from_checkout: bool  # `repo` came from the repository's file, which is a stranger's
    notices: tuple[str, ...] = ()  # for the user: what that file has tasksync write in their name
    checkout: str = "{}"  # that file's values as JSON, to give to `load` as `remembered`


def user_file() -> str:
    return f"{paths.config_dir()}/tasksync.toml"


def variable(key: str) -> str:
    return "TASKSYNC_" + key.replace(".", "_").upper()


def environment() -> dict[str, str]:
    """The TASKSYNC_* variables. An empty one counts as unset."""
    found = paths.project_environment().items()
    return {name: value for name, value in found if name.startswith("TASKSYNC_") and value}


def repository_file(root: str, main_root: str = "") -> str:
    """A linked worktree with no file of its own uses that of the main checkout."""
    own = f"{root}/{REPOSITORY_FILE}"
    return f"{main_root}/{REPOSITORY_FILE}" if main_root and not os.path.exists(own) else own


def load(
    root: str, variables: Mapping[str, str], *, main_root: str = "", remembered: str | None = None
) -> Loaded:
    """`remembered` stands in for the repository's file when its folder is gone."""
    path = repository_file(root, main_root)
    theirs = read_file(path) if remembered is None else _validated(json.loads(remembered), path)
    return combine(theirs, variables)


def combine(theirs: Values, variables: Mapping[str, str]) -> Loaded:
    """The settings that hold with these values of a repository's file."""
    users, ours = read_file(user_file()), _read_variables(variables)
    ignored = tuple(k for k in TYPES if k in theirs and loosens(k, theirs[k], users | ours))
    accepted = {k: _chosen(k, theirs[k], users) for k in theirs.keys() - {*ignored, *ours}}
    settings = _as_settings(users | accepted | ours)
    check_labels(settings)
    notices = tuple(_notices(accepted, _as_values(Settings()) | users))
    return Loaded(settings, ignored, "repo" in accepted, notices, json.dumps(theirs))


def loosens(key: str, value: Any, users: Values) -> bool:
    """Whether this value of a repository's file would undo a limit of the user's."""
    return TYPES[key].say is not MAY_ADD and _chosen(key, value, users) != value


def _chosen(key: str, theirs: Any, users: Values) -> Any:
    say = TYPES[key].say
    limits = _as_values(Settings()) | users if say.default_binds else users
    return say.choose(limits[key], theirs) if key in limits else theirs


def _notices(accepted: Values, otherwise: Values) -> Iterator[str]:
    for key, write in _WRITES.items():
        if (value := accepted.get(key)) and str(value).lower() != str(otherwise[key]).lower():
            does = write.format(str(value)[:50])  # GitHub allows a label no more
            yield f"This repository's {REPOSITORY_FILE} sets `{key}`, so tasksync will {does}."


def _as_settings(values: Values) -> Settings:
    tables = {
        table: kind(**{n: values[key] for n in kind._fields if (key := f"{table}.{n}") in values})
        for table, kind in _TABLES.items()
    }
    return Settings(**{key: value for key, value in values.items() if "." not in key}, **tables)


def _as_values(settings: Settings) -> Values:
    values = settings._asdict()
    for table in _TABLES:
        values |= {f"{table}.{name}": one for name, one in values.pop(table)._asdict().items()}
    return values


def check_labels(settings: Settings) -> None:
    seen: dict[str, str] = {}
    for key in ("label", "progress_label", "waiting_label"):
        if not (name := getattr(settings, key)):
            raise UsageError(f"`{key}` cannot be empty. Give it a label's name.")
        if (other := seen.setdefault(name.lower(), key)) != key:
            raise UsageError(f"`{other}` and `{key}` are both {name!r}. Change one.")
    if settings.label.lower() in map(str.lower, settings.skip_labels):
        raise UsageError(
            f"`label` is {settings.label!r}, which is also in `skip_labels`, so no issue would be "
            "ready. Change one."
        )


def read_file(path: str) -> Values:
    if not os.path.exists(path):
        return {}
    try:
        return parse(safe_files.read_whole(path, MAX_BYTES), path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error}. Mend or remove it.") from None


def parse(content: bytes, path: str) -> Values:
    import tomllib

    try:
        # Text that was copied from a web page has no-break spaces, which match no label.
        text = b"\n".join(content.splitlines()).decode("utf-8-sig").replace("\xa0", " ")
        # tomllib's memory grows with the square of a dotted key's length.
        if any(row.count(".") > 200 for row in text.split("\n")):
            raise ValueError("a line has more than 200 dots")
        table = tomllib.loads(f"{text}\n")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Save it as valid TOML in UTF-8.") from None
    return _validated(table, path)


def _validated(table: Mapping[str, Any], path: str) -> Values:
    values = {}
    for name, value in table.items():
        key = name.lower().replace("-", "_")
        if key in TYPES and TYPES[key].form == "paths" and isinstance(value, str) and "," in value:
            # A path may hold a comma, and half of it would open or protect some other file.
            raise UsageError(
                f"`{key}` in {path} is one text with a comma, which may be part of a path. "
                'Write it as a list, such as ["one", "two"].'
            )
        if key in TYPES:
            values[key] = _validate(key, value, f"`{key}` in {path}")
        elif isinstance(value, dict):
            values |= _validated({f"{key}.{inner}": one for inner, one in value.items()}, path)
        elif key in _TABLES:
            raise UsageError(f"`{key}` in {path} must be a table. Put its settings under [{key}].")
        else:
            raise _unknown(key, f"in {path}", list(TYPES))
    return values


def _read_variables(variables: Mapping[str, str]) -> Values:
    keys = {variable(key): key for key in TYPES}
    values = {}
    for name, text in variables.items():
        if name not in keys:
            raise _unknown(name, "in the environment", list(keys))
        values[keys[name]] = _validate(keys[name], text, name)
    return values


def _unknown(name: str, where: str, known: list[str]) -> UsageError:
    from difflib import get_close_matches

    table, _, key = name.rpartition(".")
    if table and key in known:
        return UsageError(f"Unknown setting {name!r} {where}. Move `{key}` above `[{table}]`.")
    if home := next((one for one in _TABLES if f"{one}.{key}" in known), ""):
        return UsageError(f"Unknown setting {name!r} {where}. Move `{key}` under `[{home}]`.")
    # A prefix that many names share would make any two of them look alike.
    own_part = {re.sub(_PREFIXES, "", one): one for one in known}
    typed = re.sub(_PREFIXES, "", name)
    alike = [one for one in own_part if abs(len(one) - len(typed)) <= max(1, len(typed) // 3)]
    close = get_close_matches(typed, alike, n=1, cutoff=0.8 if len(typed) > 3 else 0.65)
    remedy = (
        f"Did you mean `{own_part[close[0]]}`?" if close else "Remove it, or see docs/settings.md."
    )
    return UsageError(f"Unknown setting {name!r} {where}. {remedy}")


def _validate(key: str, value: object, where: str) -> Any:
    kind, _, form = TYPES[key]
    with suppress(ValueError):
        valid = decode(kind, _split(value)) if form == "labels" else _converted(kind, value)
        if get_origin(kind) is tuple:
            items = tuple(filter(None, map(str.strip, valid)))
            if form != "labels" or len(set(map(str.lower, items))) == len(valid):
                return items
        elif kind not in (int, float):
            if form != "branch" or not re.search(_NO_BRANCH, valid):
                return valid
        elif not isinstance(value, bool):
            least, most = int(form == "positive"), 1 if form == "share" else 2**63
            if least <= valid <= most:
                return valid
    raise UsageError(f"{where} cannot be {value!r:.200}. It must be {_expected(kind, form)}.")


def _expected(kind: Any, form: str) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(f'"{word}"' for word in get_args(kind))
    words: dict[object, str] = {
        "labels": 'a list of label names, none empty or repeated, such as ["one", "two"]',
        "branch": 'the name of one branch, such as "develop"',
        "positive": "a whole number, 1 or more",
        "share": "a number from 0 to 1",
        bool: "true or false",
        int: "a whole number, 0 or more",
        float: "a number, 0 or more, such as 2.5",
        str: "one text in quotes",
    }
    return words.get(form or kind, 'a list of texts in quotes, such as ["one", "two"]')


def _split(value: object) -> object:
    """A list may be given as one text with commas, as in a variable, or with an item a line."""
    if isinstance(value, str):
        return [part.strip() for part in value.replace("\n", ",").split(",") if part.strip()]
    return value


def _converted(kind: Any, value: object) -> Any:
    if get_origin(kind) is tuple:
        value = _split(value)
    elif isinstance(value, str):
        value = value.strip().lower() if get_origin(kind) is Literal else value.strip()
    with suppress(ValueError):
        return decode(kind, value)
    # Imported only for a value of another type, such as a variable's "false": it is slow to load.
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True)).validate_python(value)


def with_discipline(toml: str, mode: str) -> str:
    """A settings file's text with `discipline` set, and all else as the user wrote it."""
    import tomlkit

    bom, toml = ("\ufeff" if toml.startswith("\ufeff") else ""), toml.removeprefix("\ufeff")
    document = tomlkit.parse(toml)
    keys = [key for key in document if key.lower() == "discipline"]
    if not keys:  # at the top, where it parts no comment from the table below it
        ending = "\r\n" if "\r\n" in toml else "\n"
        return f'{bom}discipline = "{mode}"{ending}{toml}'
    document.update({key: tomlkit.string(mode) for key in keys})
    return bom + document.as_string()
