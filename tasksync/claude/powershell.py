"""Read a call of the PowerShell tool as the Bash call that does the same. Pure.

So one set of rules knows checks, changes and `gh`. What has no likeness in Bash stays as it is.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

_TOKEN = re.compile(
    r"""(?sx)
      @(?P<quote>['"])\r?\n(?P<here>.*?)\r?\n(?P=quote)@
    | '(?P<single>(?:[^']|'')*)'
    | "(?P<double>(?:[^"`]|`.|"")*)"
    | (?P<comment><\#.*?\#>|(?<!\S)\#[^\n]*)
    | (?P<bare>(?:[^'"@\#<`]|`\r?\n|`.)+|.)
    """
)
_STARTS = r"(?im)(^|[;|({]|&&)[ \t]*"  # where a command can begin
_PROGRAMS = {
    "set-location|sl|chdir": "cd",
    "push-location": "pushd",
    "pop-location": "popd",
    "remove-item|del": "rm",
    "move-item|rename-item": "mv",
    "copy-item": "cp",
    "new-item": "touch",
    "set-content|add-content|out-file|tee-object": "tee",
}
_REWRITES = (
    (r"`\r?\n", " "),
    (r"\r|`", ""),
    (r"\\", "/"),
    (r"(?i)\$null\b", "/dev/null"),
    (r"\*>", "&>"),
    (r"(?i)\.exe(?!\S)", ""),
    (rf"{_STARTS}&(?!&)[ \t]*", r"\1 "),
    (rf"{_STARTS}\$env:(\w+)[ \t]*=[ \t]*", r"\1 export \2="),
    (rf"{_STARTS}\$\w+[ \t]*=[ \t]*", r"\1 "),
    (r"(?i)\$env:", "$"),
    (r"(?i)\$LASTEXITCODE\b", "$?"),
    *((rf"{_STARTS}({names})(?![\w.-])", rf"\1 {name}") for names, name in _PROGRAMS.items()),
)


def as_bash_input(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {**arguments, "command": _as_bash(str(arguments.get("command", "")))}


def _as_bash(script: str) -> str:
    texts: list[str] = []

    def set_aside(token: re.Match[str]) -> str:
        """Quoted text is not code, so a NUL holds its place while the code is rewritten."""
        if token["bare"] or token["comment"]:
            return token["bare"] or " "
        quote = token[0][0]
        text = token["here"] or token[0][1:-1].replace(quote * 2, quote)
        if quote == '"':
            text = re.sub(r"(?s)`(.)", lambda escape: escape[1].replace("n", "\n"), text)
        texts.append(shlex.quote(text.replace("\\", "/")))
        return "\0"

    code = _TOKEN.sub(set_aside, script.replace("\0", ""))
    for pattern, bash in _REWRITES:
        code = re.sub(pattern, bash, code)
    quoted = iter(texts)
    return re.sub("\0", lambda _: next(quoted), code).strip()
