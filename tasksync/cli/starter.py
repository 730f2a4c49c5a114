"""A first .tasksync.toml, with the check and the set-up that a project's files suggest."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Sequence
from glob import glob
from typing import Any, NamedTuple

import tomlkit

from tasksync import safe_files
from tasksync.errors import UsageError
from tasksync.runner.pull_request.check_files import RECIPES, package_scripts

_MAX_BYTES = 1_000_000
# pip's look for a newer pip would ask one more host than the project needs.
_PIP = ".venv/bin/pip --disable-pip-version-check install"
_REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"),
    *("test-requirements.txt", "requirements/dev.txt", "requirements/test.txt"),
)
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "uv.lock", "poetry.lock")


class _Guess(NamedTuple):
    verify: str = ""
    setup: str = ""
    before_make: str = ""  # what lets a Makefile find the programs that `setup` installs


# The first whose signs are all at the root is taken. "a:b" is the file a with the text b in it,
# and "npm-test" is a package.json with a real test script.
_BEFORE_PYTHON = {
    "Cargo.toml:[workspace": _Guess("cargo test --workspace", "cargo fetch"),
    "Cargo.toml": _Guess("cargo test", "cargo fetch"),
    "go.mod": _Guess("go test ./...", "go mod download"),
}
_AFTER_PYTHON = {
    "pom.xml mvnw": _Guess("./mvnw -B verify"),
    "pom.xml": _Guess("mvn -B verify"),
    "gradlew": _Guess("./gradlew check"),
    "build.gradle": _Guess("gradle check"),
    "build.gradle.kts": _Guess("gradle check"),
    "Gemfile .rspec": _Guess("bundle exec rspec", "bundle install"),
    "Gemfile Rakefile": _Guess("bundle exec rake test", "bundle install"),
    "npm-test pnpm-lock.yaml": _Guess("pnpm test", "pnpm install --frozen-lockfile"),
    "npm-test yarn.lock": _Guess("yarn test", "yarn install --frozen-lockfile"),
    "npm-test bun.lock*": _Guess("bun run test", "bun install --frozen-lockfile"),
    "npm-test package-lock.json": _Guess("npm test", "npm ci"),
    "npm-test": _Guess("npm test", "npm install --no-package-lock"),
    "bun.lock*": _Guess("bun test", "bun install --frozen-lockfile"),
}


def settings_for(root: str, label: str = "", hosts: Sequence[str] = ()) -> str:
    """`label` is kept if one was asked for, so that later commands need no flag."""
    verify, setup, before_make = _guess(root)
    if target := _make_target(root):
        verify = f"{before_make}make {target}"
    rows = [
        *_unreadable_manifest(root),
        *([f"label = {_quoted(label)}"] if label else []),
        f"verify = {_quoted(verify)}  # No issue is done until this passes."
        if verify
        else '# verify = "make test"  # No check was found. Name one that each issue must pass.',
        "",
        "[run]",
        *([f"setup = {_quoted(setup)}  # Prepares each new clone."] if setup else []),
        f"allow_hosts = [{', '.join(map(_quoted, hosts))}]  # The sandbox reaches only these.",
        "review = true  # A fresh conversation reviews the work, at some more cost.",
        "# stack = true  # An issue builds on its blockers' open pull requests.",
        "max_open = 5  # No more is started while this many pull requests are open.",
    ]
    return "\n".join(rows) + "\n"


def save_new(path: str, text: str) -> bool:
    """False if something is there already, be it a link that leads nowhere."""
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. `tasksync init` prints the settings."
        ) from None
    return True


def _guess(root: str) -> _Guess:
    if found := _fitting(root, _BEFORE_PYTHON):
        return found
    files = (*_PYTHON_FILES, *_REQUIREMENTS)
    if _shows(root, "pytest.ini") or any(_shows(root, f"{name}:pytest") for name in files):
        return _python(root, "pytest")
    if found := _fitting(root, _AFTER_PYTHON):
        return found
    for folder in ("tests", "test", "."):
        if tests := glob(f"{folder}/test*.py", root_dir=root):
            # unittest finds no plain function, and before Python 3.12 it passes on finding none.
            if not all(_shows(root, f"{name}:unittest") for name in tests):
                return _python(root, "pytest")
            return _python(root, f"unittest discover -s {folder}")
    return _Guess()


def _fitting(root: str, guesses: dict[str, _Guess]) -> _Guess | None:
    fits = (signs for signs in guesses if all(_shows(root, sign) for sign in signs.split()))
    return guesses.get(next(fits, ""))


def _python(root: str, module: str) -> _Guess:
    """`module` is what runs the tests, with its arguments."""
    try:
        project = tomllib.loads(_read(root, "pyproject.toml").decode("utf-8-sig"))
    except (ValueError, RecursionError):
        project = {}
    tools = _table(project, "tool")
    group = _with_pytest(_table(project, "dependency-groups"))
    extra = _with_pytest(_table(project, "project", "optional-dependencies"))
    if _shows(root, "uv.lock") or "uv" in tools:
        options = f" --group {group}" if group else ""
        if _table(tools, "uv").get("conflicts"):
            options += f" --extra {extra}" if extra else ""
        elif _table(project, "project", "optional-dependencies"):
            options += " --all-extras"
        options += " --all-packages" if _table(tools, "uv", "workspace") else ""
        has_runner = module != "pytest" or group or extra or _shows(root, 'uv.lock:"pytest"')
        run = f"uv run{options}{'' if has_runner else ' --with pytest'} "
        return _Guess(f"{run}python -m {module}", f"uv sync{options}", run)
    if _shows(root, "poetry.lock") or "poetry" in tools:
        group = _with_pytest(_table(tools, "poetry", "group")) or group
        # The environment would otherwise be in the home folder, which the sandbox hides.
        setup = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --all-extras"
        setup += f" --with {group}" if group else ""
        return _Guess(f"poetry run python -m {module}", setup, "poetry run ")

    files = [name for name in _REQUIREMENTS if _shows(root, name)]
    wanted = [f"-r {name}" for name in files]
    if "build-system" in project or _shows(root, "setup.py"):
        wanted.append("-e " + shlex.quote(f".[{extra}]" if extra else "."))
    elif isinstance(needs := _table(project, "project").get("dependencies"), list):
        wanted += [shlex.quote(str(need)) for need in needs]
    if group:
        wanted.append(f"--group {group}")
    elif module == "pytest" and not any(_shows(root, f"{name}:pytest") for name in files):
        wanted.append("pytest")
    if not wanted:
        return _Guess(f"python3 -m {module}")
    newer_pip = [f"{_PIP} --upgrade pip"] if group else []  # --group came with pip 25.1.
    setup = " && ".join(["python3 -m venv .venv", *newer_pip, " ".join([_PIP, *wanted])])
    return _Guess(f".venv/bin/python -m {module}", setup, 'PATH="$PWD/.venv/bin:$PATH" ')


def _table(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _with_pytest(groups: dict[str, Any]) -> str:
    """The name of a group or an extra that brings pytest, as a word of a command."""
    names = [name for name, needs in groups.items() if "pytest" in str(needs)]
    return shlex.quote(min(names, key=lambda name: not name.startswith("test"))) if names else ""


def _unreadable_manifest(root: str) -> list[str]:
    try:
        json.loads(_read(root, "package.json") or "{}")
    except (ValueError, RecursionError):
        return ["# package.json is not valid JSON, so its scripts could not be suggested."]
    return []


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _shows(root: str, sign: str) -> bool:
    if sign == "npm-test":  # `npm init` writes one that only fails
        test = package_scripts(_read(root, "package.json")).get("test", "")
        return bool(test) and "no test specified" not in test
    name, _, text = sign.partition(":")
    return text.encode() in _read(root, name) if text else bool(glob(name, root_dir=root))


def _make_target(root: str) -> str:
    makefile = next(filter(None, (_read(root, name) for name in RECIPES["make"])), b"")
    rules = re.findall(r"(?m)^([^\s#:=][^#:=\n]*):(?!:?=)", makefile.decode("utf-8-sig", "replace"))
    targets = " ".join(rules).split()
    return next((target for target in ("test", "check", "tests") if target in targets), "")


def _read(root: str, name: str) -> bytes:
    """A file that cannot be read suggests nothing."""
    try:
        return safe_files.read_start(os.path.join(root, name), _MAX_BYTES)
    except OSError:
        return b""
