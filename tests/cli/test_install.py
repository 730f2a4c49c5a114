import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tasksync.version import VERSION
from tests.support.desk import ROOT, contents

THEIRS = {
    "model": "opus",
    "env": {"MINE": "é"},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "Other": []},
}


def hooks(path, event):
    groups = json.loads(path.read_bytes())["hooks"].get(event, [])
    return [hook for group in groups for hook in group["hooks"]]


def test_twice_in_and_once_out_keeps_all_else(desk):
    real, link = desk.home / "dotfiles.json", desk.config / "settings.json"
    original = "\ufeff" + (json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n").replace(
        "\n", "\r\n"
    )
    real.write_bytes(original.encode())
    real.chmod(0o640)
    link.symlink_to(real)

    desk.cli("install")
    once = contents(desk.home)
    assert desk.cli("install", "--json").json["changes"] == []
    assert contents(desk.home) == once
    assert ["tasksync" in hook["command"] for hook in hooks(link, "Stop")] == [False, True]
    assert json.loads(real.read_bytes())["env"]["CLAUDE_CODE_ENABLE_TODO_TOOLS"] == "1"
    assert len((desk.config / "rules/tasksync.md").read_text().splitlines()) <= 15

    desk.cli("uninstall")
    assert (real.read_bytes().decode(), real.stat().st_mode & 0o777) == (original, 0o640)
    assert list(contents(desk.config)) == [link]


@pytest.mark.parametrize("content", ['{"hooks": ', "[]", '{"hooks": {"Stop": [1]}}', '{"env": []}'])
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_broken_settings_are_refused_and_left_alone(desk, command, content):
    (desk.config / "settings.json").write_text(content)
    before = contents(desk.home)
    assert "settings.json" in desk.cli(command, code=2).err
    assert contents(desk.home) == before


def test_what_is_the_users_own_stays(desk):
    (settings := desk.config / "settings.json").write_text(
        '{"env": {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}}'
    )
    (skill := desk.config / "skills/issues/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("mine")
    assert "is your own" in desk.cli("install").out
    desk.cli("uninstall")
    assert (skill.read_text(), "TODO_TOOLS" in settings.read_text()) == ("mine", True)


def test_a_dry_run_writes_nothing(desk):
    before = contents(desk.home)
    assert (
        len(desk.cli("install", "--dry-run", "--discipline", "nudge", "--json").json["changes"])
        == 4
    )
    assert contents(desk.home) == before


def test_project_scope_holds_no_path_of_this_machine(desk):
    desk.cli("install", "--scope", "project", "--discipline", "enforce")
    written = b"".join(found[2] for found in contents(desk.project / ".claude").values()).decode()
    assert not any(str(path) in written for path in (desk.home, sys.prefix, ROOT))
    assert (desk.project / ".tasksync.toml").read_text() == 'discipline = "enforce"\n'
    command = hooks(desk.project / ".claude/settings.json", "Stop")[0]["command"]
    assert subprocess.run(command, shell=True).returncode == 0  # a teammate without tasksync


def test_local_scope_leaves_the_projects_files(desk):
    desk.cli("install", "--scope", "project")
    before = contents(desk.project)
    desk.cli("install", "--scope", "local", "--discipline", "nudge")
    local = desk.project / ".claude/settings.local.json"
    assert json.loads(local.read_text())["env"]["TASKSYNC_DISCIPLINE"] == "nudge"
    desk.cli("uninstall", "--scope", "local")
    assert json.loads(local.read_text()) == {}
    assert before.items() <= contents(desk.project).items()


def test_discipline_wires_and_unwires_the_bash_hooks(desk):
    settings, toml = desk.config / "settings.json", desk.config / "tasksync.toml"
    desk.settings("# Mine\ndiscipline = 'nudge' # for now\n[guards]\nneglect = false\n")
    desk.cli("install", "--discipline", "enforce")
    assert (
        toml.read_text() == '# Mine\ndiscipline = "enforce" # for now\n[guards]\nneglect = false\n'
    )
    desk.cli("install")
    assert len(hooks(settings, "PreToolUse")) == 1
    desk.cli("install", "--discipline", "off")
    assert (hooks(settings, "PreToolUse"), hooks(settings, "PostToolUse")[-1]["if"]) == (
        [],
        "Bash(gh *)",
    )


def test_the_plugin_has_the_packages_version():
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text())["version"] == VERSION


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_real_install_under_a_path_with_spaces(desk, tmp_path, source):
    copy, venv = tmp_path / "source", tmp_path / "my tools"
    names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT)
    for name in names.decode().splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name, follow_symlinks=False)

    def run(*command, cwd=desk.project, **options):
        done = subprocess.run(command, env=desk.env, cwd=cwd, capture_output=True, **options)
        assert done.returncode == 0, done
        return done.stdout.decode()

    if source == "git":
        for words in ("init", "add .", "commit -m All"):
            desk.git(*words.split(), cwd=copy)
        target = f"git+file://{copy}"
    else:  # by way of the sdist, as a release is built
        run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", cwd=copy)
        run(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            "--no-build-isolation",
            *copy.glob("dist/*"),
            cwd=tmp_path,
        )
        (target,) = tmp_path.glob("*.whl")
    # There is no network here, so the dependencies are borrowed from the tests' own environment.
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/python*.*[0-9]/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        venv / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "-I",
        target,
    )
    shutil.rmtree(copy)
    assert (site / "tasksync/queries/backlog.graphql").is_file()

    story = run(venv / "bin/tasksync", "demo")
    beats = ["(blocked by 1)", "in-progress", "#1 is closed", "#2 unblocked", "#1 reopened"]
    assert [beat for beat in beats if beat in story] == beats
    assert (list(desk.config.iterdir()), desk.requests()) == ([], [])

    desk.open()
    run(venv / "bin/tasksync", "install")
    command = hooks(desk.config / "settings.json", "SessionStart")[0]["command"]
    assert "my tools" in command
    assert "Issue 1" in run("sh", "-c", command, input=desk.event("SessionStart"))
