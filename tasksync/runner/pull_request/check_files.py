"""Which of the changed files the project's check runs: its script, its Makefile and the like."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile, groupby, pairwise

from tasksync.git.command import Git

# Each of these programs runs a file with one of these names, unless it is given another.
RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile", "rakefile", "Rakefile.rb"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
}
_FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile", "--taskfile", "--rakefile")
_FOLDER_OPTIONS = ("-C", "--directory", "--dir", "--prefix", "--cwd")
_INTERPRETER = r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ts-node|ruby|perl"
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SCRIPT_RUNNERS = ("npm-run-all", "run-s", "run-p", "concurrently")
_WORKSPACES = r"-r|--recursive|-ws?|--workspaces?|workspaces?|-F|--filter|turbo|lerna|nx"
# What stands before the program: an assignment, a wrapper with its options, or the shell's grammar.
_PREFIX = (
    r"\w+=.*|-.*|\d+[smh]?|env|cross-env|time|timeout|nice|exec|xvfb-run|npx|uvx?|poetry|pdm|pipenv"
    r"|bundle|run|if|then|else|do|!|\{"
)


def run_by(verify: str, git: Git, old: str, new: str, changed: Sequence[str]) -> dict[str, str]:
    """Each changed path that `verify` runs, and the words for that."""
    walk = _Walk(git, old, new, changed)
    walk.line(verify, "")
    files = {path: "`verify` runs this file" for path in changed if path in walk.files}
    return dict.fromkeys(walk.edited, "a script in it that `verify` runs is changed") | files


class _Walk:
    """Follows a command line through the scripts of package.json, as they were before."""

    def __init__(self, git: Git, old: str, new: str, changed: Sequence[str]) -> None:
        self.git, self.old, self.new, self.changed = git, old, new, changed
        self.files: set[str] = set()
        self.edited: list[str] = []  # each package.json in which a script that is run has changed
        self.followed: set[tuple[str, str]] = set()
        self.scripts: dict[str, dict[str, str]] = {}  # by "commit:path"

    def line(self, line: str, folder: str) -> None:
        outside: list[str] = []
        for words in _commands(line):
            if words[0] == "cd":
                folder = _joined(folder, words[-1])
            elif words == ["("]:
                outside.append(folder)
            elif words == [")"]:
                folder = outside.pop() if outside else folder
            else:
                self.command(words, folder)

    def command(self, words: list[str], folder: str) -> None:
        if not (words := list(dropwhile(lambda word: re.fullmatch(_PREFIX, word), words))):
            return
        self.files.add(_joined(folder, words[0]))
        program, arguments = posixpath.basename(words[0]), words[1:]
        there = _joined(folder, _value(arguments, _FOLDER_OPTIONS))
        if program in RECIPES:
            named = _value(arguments, _FILE_OPTIONS)
            self.files.update(_joined(there, n) for n in ([named] if named else RECIPES[program]))
        elif re.fullmatch(_INTERPRETER, program):
            self.interpreted(arguments, folder)
        elif program in (*_PACKAGE_MANAGERS, *_SCRIPT_RUNNERS, "turbo", "lerna", "nx"):
            # Any argument may be a script's name. One that names none finds nothing.
            names = [re.sub(r"^(?:npm:|t$)", _spelled_out, word) for word in arguments]
            manifests = {_joined(there, "package.json")}
            if any(re.fullmatch(_WORKSPACES, word.partition("=")[0]) for word in words):
                manifests.update(path for path in self.changed if path.endswith("/package.json"))
            for manifest in sorted(manifests):
                self.entries(manifest, [part for name in names for part in name.split()])

    def interpreted(self, arguments: list[str], folder: str) -> None:
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if re.fullmatch(r"-[a-z]*c", word) and rest:
                self.line(rest[0], folder)
            elif word == "-m" and rest:
                module = _joined(folder, rest[0].replace(".", "/"))
                self.files.update((f"{module}.py", f"{module}/__main__.py"))
                self.command(rest, folder)
            elif word != "--test":  # after which node takes the tests themselves
                if word.startswith("-"):
                    continue
                self.files.add(_joined(folder, word))
                if index and arguments[index - 1].startswith("-"):  # it may be that option's value
                    continue
            return

    def entries(self, manifest: str, patterns: list[str]) -> None:
        before = self.scripts_in(self.old, manifest)
        after = self.scripts_in(self.new, manifest) if manifest in self.changed else before
        wanted = [f"{hook}{pattern}" for pattern in patterns for hook in ("pre", "", "post")]
        for name in before | after:
            if (manifest, name) in self.followed or not any(fnmatchcase(name, w) for w in wanted):
                continue
            self.followed.add((manifest, name))
            if before.get(name) != after.get(name):
                self.edited.append(manifest)
            self.line(before.get(name, ""), posixpath.dirname(manifest))

    def scripts_in(self, commit: str, manifest: str) -> dict[str, str]:
        if (name := f"{commit}:{manifest}") not in self.scripts:
            self.scripts[name] = package_scripts(self.git.run("cat-file", "blob", name).out)
        return self.scripts[name]


def package_scripts(manifest: bytes) -> dict[str, str]:
    """The scripts of a package.json. One that npm could not read has none."""
    try:
        return {name: str(line) for name, line in json.loads(manifest)["scripts"].items()}
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return {}


def _spelled_out(short: re.Match[str]) -> str:
    """`npm t` is `npm test`, and concurrently's `npm:lint` is the script `lint`."""
    return "test" if short[0] == "t" else ""


def _commands(line: str) -> Iterator[list[str]]:
    """The words of each simple command. A subshell's bracket comes as a command of its own."""
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:  # a quote is not closed, as in a comment with an apostrophe
        words = re.findall(r"[();|&\n]|[^\s();|&'\"]+", line)
    for is_operator, group in groupby(words, lambda word: not word.strip("();|&\n")):
        if is_operator:
            yield from ([mark] for mark in "".join(group) if mark in "()")
        else:
            yield list(group)


def _value(arguments: list[str], options: Sequence[str]) -> str:
    words = [part for word in arguments for part in word.split("=", 1)]
    return next((value for option, value in pairwise(words) if option in options), "")


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
