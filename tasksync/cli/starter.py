"""A first .tasksync.toml, with the check and the set-up that a project's files suggest."""

import json
import os
import re
from typing import NamedTuple

import tomlkit

from tasksync import safe_files
from tasksync.errors import UsageError
from tasksync.runner.pull_request.check_files import RECIPES, package_scripts

_MAX_BYTES = 1_000_000
_PIP = "python3 -m venv .venv && .venv/bin/pip install"
_PYTEST = ".venv/bin/python -m pytest"


class _Toolchain(NamedTuple):
    signs: str  # what must all be at the root; "a:b" is the file a with the text b in it
    verify: str
    setup: str = ""


# The first that fits is taken. "npm-test" stands for a package.json with a real test script.
_TOOLCHAINS = (
    _Toolchain("Cargo.toml", "cargo test", "cargo fetch"),
    _Toolchain("go.mod", "go test ./...", "go mod download"),
    _Toolchain("uv.lock:pytest", "uv run pytest", "uv sync --all-extras"),
    _Toolchain("poetry.lock:pytest", "poetry run pytest", "poetry install"),
    _Toolchain("requirements-dev.txt:pytest", _PYTEST, f"{_PIP} -r requirements-dev.txt"),
    _Toolchain("requirements.txt:pytest", _PYTEST, f"{_PIP} -r requirements.txt"),
    _Toolchain(
        "pyproject.toml:pytest pyproject.toml:[build-system]",
        _PYTEST,
        f"{_PIP} -e '.[dev,test]' pytest",
    ),
    _Toolchain("pyproject.toml:pytest", "python3 -m pytest"),
    _Toolchain("pytest.ini", "python3 -m pytest"),
    _Toolchain("pom.xml mvnw", "./mvnw -B verify"),
    _Toolchain("pom.xml", "mvn -B verify"),
    _Toolchain("gradlew", "./gradlew check"),
    _Toolchain("build.gradle", "gradle check"),
    _Toolchain("build.gradle.kts", "gradle check"),
    _Toolchain("Gemfile .rspec", "bundle exec rspec", "bundle install"),
    _Toolchain("Gemfile Rakefile", "bundle exec rake test", "bundle install"),
    _Toolchain("npm-test pnpm-lock.yaml", "pnpm test", "pnpm install --frozen-lockfile"),
    _Toolchain("npm-test yarn.lock", "yarn test", "yarn install --frozen-lockfile"),
    _Toolchain("npm-test package-lock.json", "npm test", "npm ci"),
    _Toolchain("npm-test", "npm test", "npm install --no-package-lock"),
    _Toolchain("pyproject.toml tests", "python3 -m unittest discover -s tests"),
)


def settings_for(root: str, label: str = "") -> str:
    """`label` is kept if one was asked for, so that later commands need no flag."""
    fitting = (row for row in _TOOLCHAINS if all(_shows(root, s) for s in row.signs.split()))
    _, verify, setup = next(fitting, _Toolchain("", ""))
    if target := _make_target(root):
        # A Makefile knows nothing of a virtual environment that only this table would make.
        verify, setup = f"make {target}", "" if verify == _PYTEST else setup
    rows = [
        *_unreadable_manifest(root),
        *([f"label = {_quoted(label)}"] if label else []),
        f"verify = {_quoted(verify)}  # No issue is done until this passes."
        if verify
        else '# verify = "make test"  # No check was found. Name one that each issue must pass.',
        "",
        "[run]",
        *([f"setup = {_quoted(setup)}  # Prepares each new clone."] if setup else []),
        "sandbox = true  # Confines the agent, `setup` and `verify` to the clone.",
        "allow_hosts = []  # A download needs its host here. A run that fails names the host.",
        "review = true  # A fresh conversation reviews the work, at some more cost.",
        "stack = false  # If true, an issue builds on its blockers' open pull requests.",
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
    return text.encode() in _read(root, name) if text else os.path.exists(f"{root}/{name}")


def _make_target(root: str) -> str:
    makefile = next(filter(None, (_read(root, name) for name in RECIPES["make"])), b"")
    rules = re.findall(r"(?m)^([^\s#:=][^#:=\n]*):(?!:?=)", makefile.decode("utf-8-sig", "replace"))
    targets = " ".join(rules).split()
    return next((target for target in ("test", "check", "tests") if target in targets), "")


def _read(root: str, name: str) -> bytes:
    """A file that cannot be read suggests nothing."""
    try:
        return safe_files.read_start(f"{root}/{name}", _MAX_BYTES)
    except OSError:
        return b""
