"""`init --write --yes` and then `run`, on real projects, with nothing edited by hand."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tasksync import config
from tests.real_claude.test_sandbox import bash, complete, create
from tests.support.claude_rig import Text, ToolUse
from tests.support.confined import serving, write
from tests.support.desk import ROOT
from tests.support.registry import PYTEST, npm_registry, python_index

# srt keeps 127.0.0.1 for a command's own servers, and sends these through its proxy.
REGISTRY, TARBALLS = "127.0.0.2", "127.0.0.3"
UNITTEST = """import unittest, doubling
class Doubling(unittest.TestCase):
    def test_it(self):
        self.assertEqual(doubling.double(2), 4)
"""
PYPROJECT = """[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["doubling"]

[dependency-groups]
test = ["pytest"]

[tool.uv]
environments = ["sys_platform == 'linux'"]
index = [{{url = "http://{host}", default = true}}]
"""


def with_program(confined, name, found):
    if not (found and found.exists()):
        pytest.skip(f"needs {name}: `make test` installs it")
    (confined.tools / name).symlink_to(found)


def lock(confined, files, *command):
    """The developer writes the project, and has its lock file made outside the sandbox."""
    desk = confined.desk
    write(desk.project, files)
    subprocess.run(command, cwd=desk.project, env=desk.env, check=True)
    confined.push({})


def first_run(confined, model, file, content):
    """Returns the settings that `init` wrote. The agent sees its work pass their check."""
    desk = confined.desk
    started = desk.run("init", "--write", "--yes", "--json").json
    assert started["rehearsal"]["status"] == "pass", started["rehearsal"]
    settings = config.read_file(str(desk.project / ".tasksync.toml"))
    desk.open()
    approval = ToolUse("StructuredOutput", {"approve": True, "findings": []})
    model.script(create(file, content), bash(settings["verify"]), complete(), Text("Done."))
    model.script(approval)
    assert confined.machines.run() == {1: "delivered"}
    assert not any(result.is_error for result in model.tool_results()), model.tool_results()
    (pull,) = confined.machines.prs()
    assert confined.delivered() == [file] and not pull.draft
    assert f"The check passed on commit {pull.tip.oid[:10]}" in pull.body
    return settings


def test_pip(confined, model):
    with_program(confined, "python3", Path(sys.executable).resolve())
    python_index(confined.system)
    with serving(confined.system, REGISTRY) as index:
        options = f"--index-url http://{index.host}\n--trusted-host {index.host}"
        confined.push({"requirements.txt": f"{options}\ndoubling\n", "tests/test_a.py": UNITTEST})
        settings = first_run(confined, model, "tests/test_b.py", UNITTEST)
    assert settings["run.allow_hosts"] == (REGISTRY,)


def test_uv_with_a_dependency_group(confined, model):
    with_program(confined, "uv", Path(sys.executable).parent / "uv")
    python_index(confined.system, PYTEST)
    test = "import doubling\ndef test_it(): assert doubling.double(2) == 4\n"
    with serving(confined.system, REGISTRY) as index:
        files = {"pyproject.toml": PYPROJECT.format(host=index.host), "tests/test_a.py": test}
        lock(confined, files, "uv", "lock", "--quiet")
        settings = first_run(confined, model, "tests/test_b.py", test)
    assert "--group test" in settings["verify"]


@pytest.mark.parametrize(
    ("manager", "locking"), [("npm", "--package-lock-only"), ("pnpm", "--lockfile-only")]
)
def test_node(confined, model, manager, locking):
    if manager == "pnpm":
        found = next(ROOT.glob("tests/node_modules/@pnpm/exe.*/pnpm"), None)
        with_program(confined, "pnpm", found)
    project = {"dependencies": {"doubling": "1"}, "scripts": {"test": "node test.js"}}
    test = "require('assert').equal(require('doubling')(2), 4)\n"
    with serving(confined.system, REGISTRY) as registry, serving(confined.system, TARBALLS) as cdn:
        npm_registry(confined.system, cdn.host)
        files = {"package.json": json.dumps(project), "test.js": test}
        files |= {".npmrc": f"registry=http://{registry.host}/\n", ".gitignore": "node_modules\n"}
        lock(confined, files, manager, "install", locking)
        settings = first_run(confined, model, "shop.js", "module.exports = require('doubling')\n")
    assert settings["verify"] == f"{manager} test" and TARBALLS in settings["run.allow_hosts"]


def test_init_asks_before_it_allows_a_host_and_says_when_its_guess_fails(confined):
    desk = confined.desk

    def init(answer):
        ran = desk.run("init", "--write", stdin=answer)
        assert ran.code == 0, ran
        return ran, config.read_file(str(desk.project / ".tasksync.toml"))["run.allow_hosts"]

    with serving(confined.system, REGISTRY) as one, serving(confined.system, TARBALLS) as two:
        recipe = f"curl -fsS http://{one.host}/ && curl -fsS http://{two.host}/"
        confined.push({"Makefile": f"test:\n\t{recipe}\n"})
        unanswered, hosts = init(b"")
        assert f"refused the host {REGISTRY}" in unanswered.err and (hosts, one.asked) == ((), [])
        assert "do not pass yet" in unanswered.out and "`allow_hosts`" in unanswered.out
        declined, hosts = init(b"y\nn\n")
        assert "do not pass yet" in declined.out and (hosts, two.asked) == ((REGISTRY,), [])
        accepted, hosts = init(b"Yes\r\n")
        assert "They work" in accepted.out and hosts == (REGISTRY, TARBALLS)
