"""The manual's commands are run, so that they cannot drift. `make manual` rewrites their output."""

import re
import shlex

import pytest

from tests.support.desk import ROOT
from tests.support.manual import Story, replayed, steady
from tests.support.schemas import RESULTS, schema_text

PAGES = [
    str(path.relative_to(ROOT))
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```console" in path.read_text()
]


@pytest.mark.parametrize("name", PAGES)
def test_the_output_is_what_the_commands_print(desk, name, request, tmp_path, forker):
    written = (ROOT / name).read_text()
    printed = replayed(written, desk, tmp_path, forker)
    if request.config.getoption("--rewrite-manual") and steady(printed) != steady(written):
        (ROOT / name).write_text(written := printed)
    assert steady(printed) == steady(written)


@pytest.mark.parametrize("name", RESULTS)
def test_the_schema_is_that_of_the_result(name, request):
    path = ROOT / f"docs/schemas/{name}.json"
    if request.config.getoption("--rewrite-manual"):
        path.write_text(schema_text(name))
    assert path.read_text() == schema_text(name)


def test_the_readmes_other_commands_run(desk):
    """Installing the package and `demo` have a test of their own, and so has `run`."""
    Story(desk)
    desk.cli("init")
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```$", (ROOT / "README.md").read_text())
    commands = [shlex.split(row, comments=True) for block in blocks for row in block.splitlines()]
    for program, *words in filter(None, commands):
        if program == "make":
            assert re.search(rf"(?m)^{words[0]}:", (ROOT / "Makefile").read_text())
        elif program == "tasksync":
            desk.cli(*([words[0], "--help", *words[1:]] if words[0] in ("run", "demo") else words))
        else:
            assert [program, *words] == ["uv", "tool", "install", "."]
    assert sum(words[:1] == ["tasksync"] for words in commands) >= 3
