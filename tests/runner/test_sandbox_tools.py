"""What stays readable of a home folder, for the ways in which tools are installed there."""

import pytest

from tasksync.runner.workspace.sandbox_tools import is_within, needed, search_path

# Each row has a folder on PATH, the files that its tool needs, and private files near them.
LAYOUTS = {
    "nvm": (
        ".nvm/versions/node/v22/bin",
        [
            ".nvm/versions/node/v22/lib/node_modules/npm/bin/npm-cli.js",
            ".nvm/versions/node/v22/lib/node_modules/npm/lib/cli.js",
            ".nvm/versions/node/v22/bin/npm -> ../lib/node_modules/npm/bin/npm-cli.js",
        ],
        [".nvm/versions/node/v22/etc/npmrc", ".npmrc"],
    ),
    "pyenv": (
        ".pyenv/shims",
        [".pyenv/shims/python", ".pyenv/libexec/pyenv", ".pyenv/versions/3.12/lib/os.py"],
        [".pypirc"],
    ),
    "cargo": (
        ".cargo/bin",
        [".cargo/bin/rustup", ".rustup/toolchains/stable/bin/rustc"],
        [".cargo/credentials.toml"],
    ),
    "pipx, with a Python of uv's": (
        ".local/bin",
        [
            ".local/share/uv/python/3.12.4/bin/python",
            ".local/share/uv/python/3.12.4/lib/os.py",
            ".local/share/uv/python/3.12 -> 3.12.4",
            ".local/share/pipx/tool/bin/python -> ../../../uv/python/3.12/bin/python",
            ".local/share/pipx/tool/bin/tool",
            ".local/share/pipx/tool/pyvenv.cfg",
            ".local/bin/tool -> ../share/pipx/tool/bin/tool",
        ],
        [".local/share/keyrings/login", ".local/share/uv/credentials/token"],
    ),
    "scripts": (
        "bin",
        ["dotfiles/greet", "bin/greet -> ../dotfiles/greet"],
        ["dotfiles/netrc", "lib/diary"],
    ),
    "a project's own": ("work/shop/bin", ["work/shop/bin/serve"], ["work/shop/.env"]),
    "the home folder itself": ("", [], [".ssh/id_ed25519", "bin/greet"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tool_is_readable_and_its_neighbours_are_not(tmp_path, layout):
    home = tmp_path / "home"
    folder, wanted, private = LAYOUTS[layout]
    for entry in (*wanted, *private):
        name, _, target = entry.partition(" -> ")
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            (home / name).symlink_to(target)
        else:
            (home / name).touch(0o755)

    readable = needed(str(home / folder), [str(home)])

    shown = [e for e in (*wanted, *private) if is_within(str(home / e.split()[0]), readable)]
    assert shown == wanted


def test_path_has_no_link_and_no_relative_entry(tmp_path):
    (tmp_path / "current").symlink_to("v22")
    path = f".:{tmp_path}/current/bin::node_modules/.bin:{tmp_path}/v22/bin"
    assert search_path(path) == f"{tmp_path}/v22/bin"
