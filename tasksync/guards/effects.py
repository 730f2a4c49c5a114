"""What a Bash call does: change files, change other state, or prove something."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from tasksync.git.checkout import git
from tasksync.guards import programs
from tasksync.guards.scope import Scope
from tasksync.guards.shell import MAX_SCRIPT, Command, commands

_SHELLS = ("sh", "bash", "zsh", "dash")
_INTERPRETERS = r"python[\d.]*|node|ruby|perl|deno|bun"
_DEPTH = 3


class Effect(NamedTuple):
    # A "masked" check ran, but a pipe or `||` hid whether it passed.
    kind: Literal["change", "state", "proof", "masked", "done"]
    what: str = ""  # the path, the check, or the issue given to `tasksync done`
    recovery: bool = False


def effects(script: str, cwd: str, scope: Scope) -> list[Effect]:
    return list(_Reading(cwd or scope.root, scope, _DEPTH).script(script, True))


def is_work(found: Sequence[Effect]) -> bool:
    return any(effect.kind in ("change", "state") for effect in found)


def is_only_recovery(found: Sequence[Effect]) -> bool:
    """Recovery may change files itself, but excuses nothing that is chained to it."""
    work = [effect for effect in found if is_work([effect])]
    return bool(work) and all(effect.recovery for effect in work)


class _Reading:
    def __init__(self, cwd: str, scope: Scope, depth: int) -> None:
        self._cwd, self._scope, self._depth = cwd, scope, depth

    def script(self, script: str, decisive: bool) -> Iterator[Effect]:
        found = commands(script) if self._depth else []
        # `pytest | tee log` is `pytest > log`: the writing is not a change after the check.
        for at in range(1, len(found)):
            if found[at].words[:1] == ("tee",):
                found[at - 1], found[at] = found[at], found[at - 1]
        for command in found:
            words = programs.unwrapped(command.words)
            # Redirects come first, so that `pytest > log` is proof of all that came before.
            yield from self._changes(command.writes)
            if words:
                yield from self._command(
                    words, command._replace(decisive=decisive and command.decisive)
                )

    def _command(self, words: list[str], command: Command) -> Iterator[Effect]:
        name = words[0].rpartition("/")[2]
        if name in ("cd", "pushd"):
            self._cwd = self._resolve(words[-1] if words[1:] else "~") or "/"
        elif name == "git":
            yield from self._git(words)
        elif name == "gh":
            yield from [Effect("state")] * programs.gh_changes_state(words)
        elif name == "tasksync" and words[1:2] == ["done"]:
            numbers = re.findall(r"(?:^|[ #/-])(\d+)(?= |$)", " ".join(words[2:]))
            yield from (Effect("done", number) for number in numbers[:1])
        else:
            yield from self._changes(programs.written_paths(words))
            if programs.verifies(words, self._scope.verify_commands):
                yield Effect("proof" if command.decisive else "masked", programs.phrase(words))
            else:
                yield from self._program(name, words, command)

    def _git(self, words: list[str]) -> Iterator[Effect]:
        folder, subcommand = programs.git_words(words)
        where = self._resolve(folder)
        if not programs.git_changes_state(subcommand) or self._scope.is_scratch(where):
            return
        recovery = programs.is_recovery(subcommand)
        yield Effect("state", recovery=recovery)
        if programs.git_changes_files(subcommand) and self._scope.holds(where):
            yield Effect("change", where, recovery)

    def _program(self, name: str, words: list[str], command: Command) -> Iterator[Effect]:
        """Look inside a script, whether it is inline, a here-document or a file."""
        interpreted = re.fullmatch(_INTERPRETERS, name) is not None
        if name in (*_SHELLS, "source", ".") or interpreted:
            flags = [at for at, word in enumerate(words[:-1]) if re.fullmatch(_inline(name), word)]
            operands = [w for w in words[1:] if not w.startswith("-") and w != "pipefail"]
            code = words[flags[0] + 1] if flags else command.stdin or self._read(operands[:1])
            if not interpreted and "pipefail" in words:
                code = f"set -o pipefail\n{code}"
        elif "/" in words[0] and self._scope.holds_or_scratch(self._resolve(words[0])):
            code = self._read(words[:1])
            interpreted = re.match(rf"#!.*\b({_INTERPRETERS})\b", code) is not None
        else:
            return
        inner = _Reading(self._cwd, self._scope, self._depth - 1)
        if interpreted:
            yield from self._changes(programs.paths_written_by_code(code))
            code = "\n".join(programs.commands_run_by_code(code))
        yield from inner.script(code, command.decisive and not interpreted)

    def _read(self, names: list[str]) -> str:
        path = self._resolve(names[0]) if names else ""
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return ""
        with open(path, errors="replace", encoding="utf-8") as file:
            code = file.read(MAX_SCRIPT)
        return "" if "\0" in code else code

    def _changes(self, names: Sequence[str]) -> Iterator[Effect]:
        inside = (path for path in map(self._resolve, names) if self._scope.holds(path))
        return (
            Effect("change", path) for path in inside if not _is_ignored(self._scope.root, path)
        )

    def _resolve(self, path: str) -> str:
        """An absolute path, or "" where only the shell would know."""
        path = re.sub(r"^\$(PWD\b|\{PWD\})", ".", path)
        if path.startswith(("$", "`", ">(")) or not path or "\0" in path:
            return ""
        return os.path.normpath(os.path.join(self._cwd, os.path.expanduser(path)))


@cache
def _is_ignored(root: str, path: str) -> bool:
    """Whether git ignores it, as a file or as a folder: it may no longer be there to tell."""
    return path != root and git(root, "check-ignore", "--", path, f"{path}/") is not None


def _inline(name: str) -> str:
    return r"-[a-z]*c" if name in _SHELLS or name.startswith("python") else r"-[ep]|--eval"
