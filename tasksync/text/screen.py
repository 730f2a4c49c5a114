"""The one screen for all that leaves this machine: it knows what is private here.

Words are blanked by `screened`, which every write to GitHub, commit message, lease and saved report
passes. A file cannot be reworded, so `secrets_in` says why it must not be pushed.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
BLANK = "[redacted]"

_SHORTEST = 8  # Anything shorter is no credential, and would match words.
_LARGEST_FILE = 2**20  # A larger included file is data, and no settings.

# These are known by the prefix that their issuer gives them. An app's token holds a JWT.
_TOKEN_SHAPES = (
    r"(?=gh|gi|gl|np|sk|rk|AK|AS|AI|xo)(?:"  # how each begins, which makes a search far quicker
    r"\bghs_\d+_[\w-]+(?:\.[\w-]+)*|\bgh[pousr]_[A-Za-z0-9]{20,}"
    r"|gh[pousr]_[A-Za-z0-9]{36,}|ghs_\d+_eyJ[\w.-]+|github_pat_\w{20,}"  # also after %3A or \n
    r"|\bglpat-[\w-]{20,}|\bnpm_[A-Za-z0-9]{30,}|\bsk-[\w-]{20,}|\b[sr]k_live_\w{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\bxox[abeprs]-[\w-]{10,})"
)
# The key's lines follow its header, also where they are quoted in a string.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-*"
    r"(?P<key>(?:(?:\\[rn]|[\s\"',+>]|(?:Proc-Type|DEK-Info): \S+){1,80}+[A-Za-z0-9+/=]{16,})*)"
)
_LOGIN = r"://([^\s/:@]{0,100}):([^\s/@]{3,200})@"
_LOOKS_SECRET = (
    rf"{_TOKEN_SHAPES}|{_PRIVATE_KEY}|{_LOGIN}"
    r"|(?<![\w-])eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+|(?i:\bbearer\s[\w.~+/-]{20,})"
    r"|(?i:(?:password|passwd|secret|token|api[_-]?key|access[_-]?key)[\"']?\s?[:=]\s?[\"']?"
    r"(?=[^\s\"']{0,100}\d)[^\s\"'(]{8,})"
)

_SECRET_NAME = (
    r"(?i)(?:token|key|secret|pass(?:word|wd|phrase)?|_pwd|auth|credential|salt|dsn|webhook)s?"
    r"(?:[_.-]|$)"
)
_PASSWORD_NAME = r"(?i)(?:secret|pass(?:word|wd|phrase)|_pass|_pwd)$"
# These only sound secret, and their values may well be in a file.
_HARMLESS_NAME = r"(?i)public|publishable|^git_config_key|_(?:file|path|dir|name|id|type|mode)$"
# A word, a number, a path or an address with nothing more, such as a test database's "postgres".
_ORDINARY = r"[A-Za-z][a-z]{0,11}|[\d.]{1,15}|[/~][\w./-]*|\w+://[\w.:-]+(?:/[a-z_./-]*\d?)?"
_PLACEHOLDER = r"(?i)example|placeholder|your|dummy|fake|sample|redacted|changeme|xxxx|(.)\1{7}"
_GENERATED = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}"
# These are the names of accounts on countless machines, and say nothing of this one.
_USUAL_LOGINS = r"(?i)(?:root|user|admin|runner|ubuntu|vscode|node|app|home|test|postgres|password)"
_SETTING = r"""(?m)^[ \t]*(?:export[ \t]+)?["']?([\w./:@-]+?)["']?[ \t]*(?:=|:[ \t"])(.*)"""

_learned_tokens: set[str] = set()
_included: dict[tuple[str, str], str] = {}  # by each setting's name and value, the file that has it


class _WithPublicLines(str):
    """Screened text that keeps lines of a person's, which a second screening would blank."""


class Secret(NamedTuple):
    """One that was found in a file."""

    text: str
    what: str  # in words, which never have the secret itself
    offset: int


def screened(text: str, *, but: str = "") -> str:
    """The text, less the secrets, the home folder and the host's name.

    The lines of `but` are on GitHub already, as a person wrote them, so they stay.
    """
    if isinstance(text, _WithPublicLines):
        return text
    if but:
        theirs = {row.strip() for row in but.split("\n")}
        # A private key spans lines, so those that follow each other are screened together.
        runs = groupby(text.split("\n"), lambda row: row.strip() in theirs)
        parts = (("\n".join(rows), is_theirs) for is_theirs, rows in runs)
        return _WithPublicLines("\n".join(part if keep else screened(part) for part, keep in parts))
    values = (value for _, value in _included if not _is_ordinary(value))
    text = _without(text, [*secrets(), *values])
    if len(home := os.path.expanduser("~").rstrip("/\\")) > 1:
        # On Windows, programs write a path with either slash, and some double the backslash.
        spelt = r"(?:/|\\{1,2})".join(map(re.escape, re.split(r"[/\\]", home)))
        text = re.sub(rf"(?<![\w.-]){spelt}(?![\w-])", "~", text)
    for name in _host_names():
        text = re.sub(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", "[host]", text)
    return text


def line(text: str, *limit: int) -> str:
    """The screened text as one harmless line, cut only after the screen has seen all of it."""
    from tasksync.text import incoming  # Hooks load this file, and few of them need that one.

    return incoming.line(screened(text), *limit)


def screened_record(record: Any, ids: Collection[str]) -> Any:
    """JSON with every text screened, except under the keys `ids`, which name things."""
    if isinstance(record, dict):
        return {k: v if k in ids else screened_record(v, ids) for k, v in record.items()}
    if isinstance(record, list):
        return [screened_record(one, ids) for one in record]
    return screened(record) if isinstance(record, str) else record


def holds_secret(text: str, known: Iterable[str] | None = None) -> bool:
    """Whether words had better be refused than blanked. A pure caller passes `secrets()`."""
    return _without(text, secrets() if known is None else known) != text


def secrets_in(text: str) -> Iterator[Secret]:
    """What keeps a file from being pushed. Code often looks secret, so little counts here."""
    known = dict(secrets())
    home = os.path.expanduser("~").rstrip("/\\")
    if not re.fullmatch(f"{_USUAL_LOGINS}?", os.path.basename(home)):
        known[f"{home}/"] = "the path of this machine's home folder"
    known |= {name: "this machine's name" for name in _host_names() if len(name) >= _SHORTEST}
    for value, what in known.items():
        if (offset := text.find(value)) >= 0:
            yield Secret(value, what, offset)
    for found in re.finditer(_TOKEN_SHAPES, text):
        # Words with dashes, such as the style sheet's class sk-folding-cube-grid, are no token.
        if not re.search(_PLACEHOLDER, found[0]) and not re.fullmatch(r"[a-z_-]+\d?", found[0]):
            yield Secret(found[0], "what looks like an access token", found.start())
    for found in re.finditer(_PRIVATE_KEY, text):
        key = re.sub(r"\\[rn]|[^A-Za-z0-9]", "", found["key"])
        if len(set(key)) > 20:  # A header alone, or one with filler below it, is no key.
            yield Secret(key, "a private key", found.start())


def secrets() -> Mapping[str, str]:
    """Each secret value that this machine has, and how to speak of it."""
    known = _secrets_among(tuple(os.environ.items()), tuple(_included.items()))
    return {**known, **dict.fromkeys(_tokens(), "this machine's GitHub token")}


def without_tokens(text: str) -> str:
    """For what stays on this machine, where the user's own paths and values are of use."""
    for token in _tokens():
        text = text.replace(token, BLANK)
    return text


def learn_token(token: str) -> None:
    """For a token that no variable has. One that was replaced may still be valid."""
    _learned_tokens.add(token)


def learn_files(paths: Iterable[str]) -> None:
    """Take in the values of files such as `.env`, which the user keeps out of the repository."""
    for path in paths:
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            if os.path.getsize(path) > _LARGEST_FILE:
                continue
            for name, rest in re.findall(_SETTING, file.read()):
                quoted = re.fullmatch(r"""\s*(["'])(.*?)\1\s*,?\s*(?:#.*)?""", rest)
                value = quoted[2] if quoted else re.sub(r"\s+#.*", "", rest).strip(' \t",')
                _included[name, value] = os.path.basename(path)


def _tokens() -> list[str]:
    named = (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)
    return [token for token in (*named, *_learned_tokens) if len(token) >= _SHORTEST]


@lru_cache(maxsize=1)
def _secrets_among(
    variables: tuple[tuple[str, str], ...], included: tuple[tuple[tuple[str, str], str], ...]
) -> dict[str, str]:
    named = [(name, value.strip(), f"the variable {name}") for name, value in variables]
    named += [(name, value, f"{name} in {file}") for (name, value), file in included]
    found = {}
    for name, value, source in named:
        sounds_secret = re.search(_SECRET_NAME, name) or (
            (name, value) in _included and re.search(_GENERATED, value)
        )
        if sounds_secret and not re.search(_HARMLESS_NAME, name) and not _is_ordinary(value):
            found[value] = f"the value of {source}"
        elif re.search(_PASSWORD_NAME, name) and not _is_usual(value):
            # A word would be found in any text, so it counts only beside its name.
            is_word = not re.fullmatch(r"(?=.*[^A-Za-z])(?!\d{,7}$)\S{6,}", value)
            forms = [f"{name}{sign}{value}" for sign in ("=", '="', "='", ": ", " = ", ' = "')]
            found |= dict.fromkeys(forms if is_word else [value], f"the value of {source}")
        for user, password in re.findall(_LOGIN, value):
            if password != user and not _is_usual(password):
                # An ordinary word gives the password away only where it stands in the address.
                text = f"{user}:{password}@" if _is_ordinary(password) else password
                found[text] = f"the password in {source}"
    return found


def _is_usual(password: str) -> bool:
    """Whether it is one that test set-ups share, or only says where the password is."""
    is_shared = re.fullmatch(
        f"{_USUAL_LOGINS}|secret|guest|mysql|true|false|[/~].*|.{{,3}}", password
    )
    return bool(is_shared or re.search(_PLACEHOLDER, password))


def _is_ordinary(value: str) -> bool:
    if value.startswith("/") and re.search(_GENERATED, value) and not os.path.lexists(value):
        return False  # A key in base 64 can look like a path.
    is_placeholder = re.search(_PLACEHOLDER, value)
    return bool(len(value) < _SHORTEST or re.fullmatch(_ORDINARY, value) or is_placeholder)


def _host_names() -> list[str]:
    """A name such as "build" or "ubuntu" is also a word, which stays."""
    import socket  # Hooks load this file, and few of them write.

    whole = socket.gethostname()
    names = dict.fromkeys([whole, whole.partition(".")[0]])
    return [name for name in names if not re.fullmatch(r"[A-Za-z]{0,12}|\d+", name)]


def _without(text: str, values: Iterable[str]) -> str:
    for value in sorted(values, key=len, reverse=True):  # One may be a part of another.
        text = text.replace(value, BLANK)
    return re.sub(_LOOKS_SECRET, BLANK, text)
