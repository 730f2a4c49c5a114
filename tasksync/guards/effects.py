"""What a Bash call does: change files, change other state, or prove something."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from tasksync import paths
from tasksync.git.model import is_prose
from tasksync.guards import checks, programs, wrappers
from tasksync.guards.scope import Scope
from tasksync.guards.shell import MAX_SCRIPT, Command, commands

_SHELLS = ("sh", "bash", "zsh", "dash")
_INTERPRETERS = r"python[\d.]*|node|ruby|perl|deno|bun"
_DEPTH = 3


class Effect(NamedTuple):
    # A "masked" check ran, but a pipe or `||` hid its exit code.
    # A "verify" is `tasksync verify`, which records its own result.
    kind: Literal["change", "state", "proof", "masked", "verify", "done"]
    what: str = ""  # the path, the check, or the issue given to `tasksync done`
    recovery: bool = False
    tool: str = ""  # of a check
    folder: str = ""  # where a check ran
    decisive: bool = False  # the line fails if this check or `tasksync verify` does
    outdates: bool = False  # an earlier check says nothing of the files as they now are
    by: str = ""  # the program that makes a change, or git's subcommand


class Ran(NamedTuple):
    """A check in a line of Bash."""

    tool: str
    phrase: str
    folder: str
    decisive: bool
    changes_after: bool  # the line goes on to change files, other than prose


def effects(script: str, cwd: str, scope: Scope) -> list[Effect]:
    folder = cwd or scope.root
    return list(_Reading(folder, folder, scope, _DEPTH).script(script, True))


def checks_in(script: str, cwd: str, scope: Scope) -> list[Ran]:
    found = effects(script, cwd, scope)
    last_change = max((at for at, effect in enumerate(found) if effect.outdates), default=-1)
    return [
        Ran(effect.tool, effect.what, effect.folder, effect.decisive, at < last_change)
        for at, effect in enumerate(found)
        if effect.tool
    ]


def is_work(found: Sequence[Effect]) -> bool:
    return any(effect.kind in ("change", "state") for effect in found)


def is_only_recovery(found: Sequence[Effect]) -> bool:
    """Recovery may change files itself, but excuses nothing that is chained to it."""
    work = [effect for effect in found if is_work([effect])]
    return bool(work) and all(effect.recovery for effect in work)


class _Reading:
    def __init__(self, cwd: str, start: str, scope: Scope, depth: int) -> None:
        """`start` stands in for `cwd` after a `cd` to where only the shell would know."""
        self._start, self._scope, self._depth = start, scope, depth
        self._subshells: tuple[int, ...] = ()
        # By subshell, since a `cd` ends with it.
        self._visited: dict[tuple[int, ...], list[str]] = {(): [cwd]}

    @property
    def _folders(self) -> list[str]:
        outer = self._subshells
        while outer not in self._visited:
            outer = outer[:-1]
        return self._visited[outer]

    @property
    def _cwd(self) -> str:
        return self._folders[-1]

    def script(self, script: str, decisive: bool) -> Iterator[Effect]:
        found = commands(script) if self._depth else []
        # `pytest | tee log` is `pytest > log`: the writing is not a change after the check.
        for at in range(1, len(found)):
            if found[at].words[:1] == ("tee",):
                found[at - 1], found[at] = found[at], found[at - 1]
        for command in found:
            self._subshells = command.subshells
            words = wrappers.unwrapped(command.words)
            # Redirects come first, so that `pytest > log` is proof of all that came before.
            yield from self._changes(command.writes)
            if words:
                yield from self._command(
                    words, command._replace(decisive=decisive and command.decisive)
                )

    def _command(self, words: list[str], command: Command) -> Iterator[Effect]:
        name = wrappers.program(words[0])
        if name == "popd" or words == ["cd", "-"]:
            self._visited[self._subshells] = self._folders[:-1] or self._folders
        elif name in ("cd", "pushd"):
            folder = self._resolve(words[-1] if words[1:] else "~")
            self._visited[self._subshells] = [*self._folders[-20:], folder]
        elif name == "git":
            yield from self._git(words)
        elif name == "gh":
            if programs.gh_changes_state(words):
                yield Effect("state")
        elif name == "tasksync" and words[1:2] == ["done"]:
            numbers = re.findall(r"(?:^|[ #/-])(\d+)(?= |$)", " ".join(words[2:]))
            yield from (Effect("done", number) for number in numbers[:1])
        elif name == "tasksync" and words[1:2] == ["verify"]:
            if not {"-h", "--help"} & set(words[2:3]):
                yield Effect("verify", "tasksync verify", decisive=command.decisive)
        else:
            yield from self._changes(programs.written_paths(words), name)
            yield from self._checks(words, command) or self._program(name, words, command)

    def _checks(self, words: list[str], command: Command) -> list[Effect]:
        _, contained = wrappers.in_container(words)
        inner = self._inner().script(shlex.join(contained), command.decisive) if contained else ()
        # A container's paths are its own, so only its checks count, as if they ran here.
        here = self._cwd or self._start
        if found := [effect._replace(folder=here) for effect in inner if effect.tool]:
            return found
        # A throwaway script that failed would never pass again, so its name makes it no check.
        scripts = (word for word in words[:3] if re.match(r"/.*\.\w+$", word))
        throwaway = [os.path.basename(path) for path in scripts if self._scope.is_scratch(path)]
        return [
            Effect(
                "proof" if command.decisive else "masked",
                checks.phrase(words),
                tool=tool,
                folder=here,
                decisive=command.decisive,
            )
            for tool in checks.tools(command.words, self._scope.verify_commands)
            if tool not in throwaway
        ]

    def _inner(self) -> "_Reading":
        return _Reading(self._cwd, self._start, self._scope, self._depth - 1)

    def _git(self, words: list[str]) -> Iterator[Effect]:
        folder, subcommand = programs.git_words(words)
        where = self._resolve(folder)
        if not programs.git_changes_state(subcommand) or self._scope.is_scratch(where):
            return
        recovery = programs.is_recovery(subcommand)
        yield Effect("state", recovery=recovery, outdates=programs.git_swaps_files(subcommand))
        if programs.git_changes_files(subcommand) and self._scope.holds(where):
            by, *operands = (word for word in subcommand.split() if not word.startswith("-"))
            if by in ("mv", "rm"):
                yield from self._changes([os.path.join(where, path) for path in operands], by)
            else:
                yield Effect("change", where, recovery, outdates=True, by=by)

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
        if interpreted:
            yield from self._changes(programs.paths_written_by_code(code))
            code = "\n".join(programs.commands_run_by_code(code))
        yield from self._inner().script(code, command.decisive and not interpreted)

    def _read(self, names: list[str]) -> str:
        path = self._resolve(names[0]) if names else ""
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return ""
        with open(path, errors="replace", encoding="utf-8") as file:
            code = file.read(MAX_SCRIPT)
        return "" if "\0" in code else code

    def _changes(self, names: Sequence[str], by: str = "") -> Iterator[Effect]:
        inside = (path for path in map(self._resolve, names) if self._scope.holds(path))
        return (
            Effect("change", path, outdates=by != "mkdir" and not is_prose(path), by=by)
            for path in inside
            if not _is_ignored(self._scope.root, path)
        )

    def _resolve(self, path: str) -> str:
        """An absolute path, or "" where only the shell would know."""
        path = re.sub(r"^\$(PWD\b|\{PWD\})", ".", path)
        if path.startswith(("$", "`", ">(")) or not path or "\0" in path:
            return ""
        path = os.path.join(self._cwd, os.path.expanduser(paths.from_shell(path)))
        is_known = self._cwd or path.startswith("/") or os.path.isabs(path)  # / is enough for Bash
        return paths.slashed(os.path.normpath(path)) if is_known else ""


@cache
def _is_ignored(root: str, path: str) -> bool:
    """Whether git ignores it, as a file or as a folder: it may no longer be there to tell."""
    from tasksync.git.checkout import is_ignored  # most calls write nothing, and need no git

    return path != root and is_ignored(root, path, f"{path}/")


def _inline(name: str) -> str:
    return r"-[a-z]*c" if name in _SHELLS or name.startswith("python") else r"-[ep]|--eval"
