"""A toolchain in the home folder serves `setup`, the agent and `verify` in the sandbox."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pip

from tests.real_claude.test_sandbox import bash, complete, create
from tests.support.claude_rig import Text
from tests.support.confined import THROUGH_THE_PROXY, serving
from tests.support.registry import python_index

PYTHON_TEST = """import os, sys, unittest, shop
class Shop(unittest.TestCase):
    def test_price(self):
        self.assertEqual(shop.price(2), 4)
        self.assertTrue(sys.base_prefix.startswith(os.environ["HOME"]))
"""


def install_python(prefix):
    """A copy of this Python with pip, and without the parts that are only bulk."""
    library = prefix / "lib" / "python{}.{}".format(*sys.version_info)
    bulk = ("test", "tests", "site-packages", "config-*", "idlelib", "ensurepip", "*.opt-?.pyc")
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=shutil.ignore_patterns(*bulk))
    shutil.copytree(Path(pip.__file__).parent, library / "pip")
    (prefix / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), prefix / "bin" / "python3")


def go_through(confined, model, *, setup, verify, host, file, content):
    """The agent sees the tests fail, mends the file, sees them pass and commits."""
    confined.settings(verify=verify, setup=f"{THROUGH_THE_PROXY} {setup}", allow_hosts=[host])
    confined.desk.open()
    commit = bash(f"{verify} && git add -A && git commit -qm 'Double the price'")
    model.script(bash(verify), create(file, content), commit, complete(), Text("Done."))

    assert confined.machines.run() == {1: "delivered"}
    results = model.tool_results()
    assert [result.is_error for result in results] == [True, False, False, False], results
    assert confined.delivered() == [file]


def test_python_with_its_interpreter_in_the_home_folder(confined, model):
    prefix = confined.home / ".pyenv" / "versions" / "mine"
    install_python(prefix)
    confined.put_on_path(prefix / "bin")
    python_index(confined.system)
    confined.push({"test_shop.py": PYTHON_TEST, ".gitignore": ".venv\n__pycache__\n"})
    with serving(confined.system) as index:
        install = f"python3 -m pip --python .venv install -i http://{index.host} doubling"
        go_through(
            confined,
            model,
            setup=f"sh -c 'python3 -m venv --without-pip .venv && {install}'",
            verify=".venv/bin/python -m unittest",
            host=index.host,
            file="shop.py",
            content="from doubling import double as price\n",
        )
