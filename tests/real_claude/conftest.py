"""The real Claude Code, offline, against a scripted model and the fake GitHub."""

import shutil
import subprocess

import pytest

from tests.conftest import ISOLATED
from tests.support.claude_rig import MockModel, Rig
from tests.support.confined import SRT, Confined, short_folder
from tests.support.desk import ROOT

NEW, OLD = "2.1.358", "2.1.276"


def binary(release):
    """npm nests one release's platform package and hoists the other's."""
    modules = ROOT / "tests" / "node_modules"
    for base in (modules / f"claude-{release}" / "node_modules", modules):
        for found in sorted(base.glob("@anthropic-ai/claude-code-*/claude")):
            if f'"{release}"' in (found.parent / "package.json").read_text():
                return found
    pytest.skip(f"Claude Code {release} is not installed: `make test` fetches it with npm")


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@pytest.fixture
def claude(tmp_path, desk, model):
    """Make a rig in the desk's home, with the hooks as `tasksync install` wires them."""
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")

    def make(release=NEW, install=("install",), **env):
        shared = {name: desk.env[name] for name in ("PATH", "GITHUB_GRAPHQL_URL", "GH_TOKEN")}
        rig = Rig(binary(release), tmp_path, model, env=shared | env)
        if install:
            desk.cli(*install)
        return rig

    return make


@pytest.fixture
def plugin(tmp_path, claude):
    """Make a rig with the plugin, installed from a copy of the repository as a marketplace."""
    market = tmp_path / "market place"
    names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT)
    for name in names.decode().splitlines():
        (market / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, market / name, follow_symlinks=False)

    def make(install=(), **env):
        rig = claude(install=install, **{"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"} | env)
        for arguments in (
            ("validate", market),
            ("validate", market / ".claude-plugin" / "plugin.json"),
            ("marketplace", "add", market),
            ("install", "tasksync@tasksync"),
        ):
            done = rig.run("plugin", *map(str, arguments))
            assert done.returncode == 0, done
        return rig

    return make


@pytest.fixture
def confined(github, forker, model):
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    if not (SRT.exists() and all(map(shutil.which, ("bwrap", "socat", "rg", "curl")))):
        pytest.skip("needs srt, bubblewrap, socat, ripgrep and curl: `make test` installs them")
    with short_folder() as root:
        yield Confined(root, github, forker, binary(NEW), model)
