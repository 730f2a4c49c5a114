"""Which changes touch a test runner's settings, which can leave a test out without editing it."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from functools import partial

from tasksync.git import blobs
from tasksync.git.command import Git
from tasksync.git.diff import SUBMODULE, FileChange
from tasksync.proof.unfit import MAX_BYTES


def _pyproject(text: str) -> object:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(name) for name in ("pytest", "tox")]


def _package(text: str) -> object:
    manifest = json.loads(text or "{}")
    return [manifest.get(name) for name in ("jest", "mocha", "ava", "tap")]


def _parts(pattern: str) -> Callable[[str], object]:
    return partial(re.findall, pattern, flags=re.MULTILINE)


_INDENTED_BLOCK = r".*(?:\n\1[ \t].*|\n(?=\n))*"  # The first group is the indent of its head.

# For each file's name, what reads the runner's part of it. The rest may change freely.
_READERS: dict[str, Callable[[str], object]] = {
    r"\.?pytest\.(?:ini|toml)|\.rspec|\.mocharc\.\w+|\.taprc|nextest\.toml|phpunit\.xml(?:\.dist)?"
    r"|(?:jest|vitest|playwright|cypress|ava|karma)\.(?:[\w-]+\.)?(?:config|conf|workspace)\.\w+"
    r"|jasmine\.json|junit-platform\.properties|testng\.xml|maven\.config": str,
    r"pyproject\.toml": _pyproject,
    r"package\.json": _package,
    r"setup\.cfg|tox\.ini": _parts(r"^\[(?:tool:)?pytest\].*(?:\n(?!\[).*\S.*|\n(?=\s))*"),
    r"bunfig\.toml": _parts(r"^\[test\].*(?:\n(?!\[).*)*"),
    r"conftest\.py": _parts(
        r"^((?:async )?def pytest_(?:collect|ignore|runtest|pyfunc|sessionfinish|configure)"
        r".*(?:\n[ \t)].*|\n(?=\n))*)"
    ),
    r"vite\.config\.\w+": _parts(rf"^([ \t]*+)(test:{_INDENTED_BLOCK})"),
    r"Cargo\.toml": _parts(r"^(?:(?:auto|doc)?tests?|harness) *= *false|^default-members *=[^\]]*"),
    r"pom\.xml": _parts(
        r"<(?:skip\w*Tests?|skipITs|maven\.test\.\w+\.?\w*|testFailureIgnore)>.*"
        r"|(?:surefire|failsafe)-plugin(?:(?!</plugin>)[\s\S])*?(?=</plugin>)"
    ),
    r"build\.gradle(?:\.kts)?": _parts(
        rf"^([ \t]*+)((?:tasks\.)?(?:test\b(?! *\()|(?:withType|named)\W+[Tt]est\b)"
        rf"{_INDENTED_BLOCK})"
    ),
}


def changed(git: Git, changes: Sequence[FileChange]) -> list[str]:
    """The paths in which a test runner's settings differ. A part that cannot be read differs."""
    readers = {
        change: reader
        for change in changes
        for name, reader in _READERS.items()
        if re.fullmatch(name, change.path.rpartition("/")[2])
        and SUBMODULE not in (change.old_mode, change.new_mode)
    }
    sizes = blobs.sizes(git, [blob for change in readers for blob in (change.old, change.new)])
    small = {blob: size for blob, size in sizes.items() if size <= MAX_BYTES}
    texts = {"": "", **dict(blobs.texts(git, small))}

    def differs(change: FileChange) -> bool:
        read = readers[change]
        if read is str:  # Even an empty pytest.ini overrules the settings in pyproject.toml.
            return change.old != change.new
        try:
            return read(texts[change.old]) != read(texts[change.new])
        except (KeyError, ValueError, AttributeError, RecursionError):
            return True

    return [change.path for change in readers if differs(change)]
