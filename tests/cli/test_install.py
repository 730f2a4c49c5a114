import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasksync import config
from tasksync.claude import json_text, wiring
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


def matchers(path, event):
    return [group["matcher"] for group in json.loads(path.read_bytes())["hooks"].get(event, [])]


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
    assert ["tasksync" in hook.get("args", ()) for hook in hooks(link, "Stop")] == [False, True]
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
    assert not local.exists()
    assert before.items() <= contents(desk.project).items()


def test_discipline_wires_and_unwires_the_bash_hooks(desk):
    settings, toml = desk.config / "settings.json", desk.config / "tasksync.toml"
    desk.settings("# Mine\ndiscipline = 'nudge' # for now\n[guards]\nneglect = false\n")
    desk.cli("install", "--discipline", "enforce")
    assert (
        toml.read_text() == '# Mine\ndiscipline = "enforce" # for now\n[guards]\nneglect = false\n'
    )
    desk.cli("install")
    assert matchers(settings, "PreToolUse") == ["TaskUpdate", "Bash", "PowerShell"]
    assert hooks(settings, "PostToolUseFailure") == hooks(settings, "PreToolUse")[1:]
    assert matchers(settings, "PostToolUseFailure") == ["Bash", "PowerShell"]
    desk.cli("install", "--discipline", "off")
    assert matchers(settings, "PreToolUse") == ["TaskUpdate"]
    assert matchers(settings, "PostToolUseFailure") == []
    assert hooks(settings, "PostToolUse")[-2]["if"] == "Bash(gh *)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeffDiscipline='off' # x\r\nttl = 1", '\ufeffDiscipline="nudge" # x\r\nttl = 1'),
        ("# Mine\r\n[run]\r\n", 'discipline = "nudge"\r\n# Mine\r\n[run]\r\n'),
        (
            "verify = '''\ndiscipline = 'a'\n[ -f x ]'''\ndiscipline = '''off'''\n",
            "verify = '''\ndiscipline = 'a'\n[ -f x ]'''\ndiscipline = \"nudge\"\n",
        ),
    ],
)
def test_only_the_discipline_changes_in_the_toml(before, after):
    assert config.with_discipline(before, "nudge") == after


def tree(folder):
    """Every file, folder and link, but for git's own."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if ".git" not in path.parts
    }


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "{ }",
        '{\n\t"env": {},\n\t"hooks": {\n\t\t"Stop": [ ]\n\t},\n\t"a": [1.50, "\\u00e9"]\n}',
        '{"hooks":{},"model":"opus","env":{"KEY":"a-secret"}}',
    ],
)
def test_uninstall_leaves_what_install_found(desk, scope, text):
    folder = desk.config if scope == "user" else desk.project / ".claude"
    if text is None:
        desk.config.rmdir()
    else:
        (folder / "rules").mkdir(parents=True)
        (folder / "settings.json").write_text(text)
        (folder.parent / "my-skills").mkdir()
        (folder / "skills").symlink_to("../my-skills")
    before = tree(desk.home)
    desk.cli("install", "--scope", scope)
    desk.cli("install", "--scope", scope)
    assert matchers(folder / "settings.json", "PreToolUse") == ["TaskUpdate"]
    assert "secret" not in str(tree(desk.config / "tasksync-installs"))
    desk.cli("uninstall", "--scope", scope)
    assert tree(desk.home) == before


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
groups = st.lists(st.sampled_from([*THEIRS["hooks"]["Stop"], {"hooks": []}, {}]), max_size=2)
events = st.dictionaries(st.sampled_from(["Stop", "PreToolUse", "PostToolUseFailure"]), groups)
variables = st.dictionaries(st.sampled_from(["A", "CLAUDE_CODE_ENABLE_TODO_TOOLS"]), st.just("1"))


@given(
    st.fixed_dictionaries({}, optional={"a": values, "hooks": events, "env": variables}),
    st.sampled_from([None, 0, 3, "\t"]),
    st.sampled_from([(",", ":"), (" , ", " : ")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_layout_comes_back(settings, indent, separators, newline):
    text = json.dumps(settings, indent=indent, separators=separators).replace("\n", newline)
    keep, now = json_text.empties(text), text
    for every_bash_call in (False, True, False):
        wanted = wiring.wired(json.loads(now), "user", every_bash_call=every_bash_call)
        now = json_text.edited(now, wanted, keep)
        assert wiring.missing(json.loads(now), every_bash_call=every_bash_call) == []
    assert json_text.edited(now, wiring.unwired(json.loads(now)), keep) == text


def test_edits_made_in_between_stay(desk):
    def edit(text):
        text = text.replace('"opus"', '"sonnet" , "mine":[1,2]')
        return text.replace('"A": "1"', '"A": "1", "B":"2"')

    original = '{\n\t"model": "opus",\n\t"env": {"A": "1"},\n\t"hooks": {"Stop": []}\n}'
    (settings := desk.config / "settings.json").write_text(original)
    desk.cli("install")
    settings.write_text(edit(settings.read_text()))
    (mine := desk.config / "rules/mine.md").write_text("mine")
    desk.cli("uninstall")
    assert set(tree(desk.config)) == {settings, mine, mine.parent}
    assert settings.read_text() == edit(original)


def test_two_scopes_in_one_folder_and_the_users_own_variable(desk):
    (local := desk.project / ".claude/settings.local.json").parent.mkdir()
    local.write_text('{"env": {"TASKSYNC_DISCIPLINE": "nudge"}}')
    before = tree(desk.home)
    desk.cli("install", "--scope", "project")
    desk.cli("install", "--scope", "local", "--discipline", "enforce")
    desk.cli("install", "--scope", "local", "--discipline", "off")
    desk.cli("uninstall", "--scope", "project")
    assert (local.parent / "rules/tasksync.md").exists()
    desk.cli("uninstall", "--scope", "local")
    desk.cli("uninstall", "--scope", "local")
    assert tree(desk.home) == before


def test_uninstall_from_the_home_folder(desk):
    desk.cwd = desk.home
    desk.cli("install")
    desk.cli("uninstall")
    assert tree(desk.config) == {}


def hooks_probe(desk):
    return next(p for p in desk.run("doctor", "--json").json["checks"] if p["name"] == "hooks")


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_install_of_the_first_release(desk, upgraded):
    """It has no record, and no hook before TaskUpdate or after a failure."""
    (settings := desk.project / ".claude/settings.local.json").parent.mkdir()
    settings.write_text(original := '{\n  "model": "opus"\n}\n')
    before = tree(desk.home)
    desk.cli("install", "--scope", "local", "--discipline", "enforce")
    shutil.rmtree(desk.config / "tasksync-installs")
    older = json.loads(settings.read_text())
    del older["hooks"]["PreToolUse"][0], older["hooks"]["PostToolUseFailure"]
    settings.write_text(json.dumps(older, indent=2) + "\n")
    assert wiring.missing(older, every_bash_call=True) == [
        "PreToolUse(TaskUpdate)",
        "PostToolUseFailure(Bash)",
    ]
    if upgraded:
        probe = hooks_probe(desk)
        assert (probe["status"], probe["detail"]) == ("fail", "PreToolUse(TaskUpdate) not wired")
        desk.cli(*probe["remedy"].split("`")[1].split()[1:])
        assert hooks_probe(desk)["status"] == "pass"
        assert matchers(settings, "PostToolUseFailure") == ["Bash", "PowerShell"]
        shutil.rmtree(desk.state, ignore_errors=True)
    desk.cli("uninstall", "--scope", "local")
    assert (settings.read_text(), tree(desk.home)) == (original, before)


def test_doctor_asks_for_the_bash_hooks_once_discipline_is_on(desk):
    desk.cli("install")
    desk.settings("discipline = 'nudge'")
    probe = hooks_probe(desk)
    assert "PreToolUse(Bash), PostToolUse(Bash), PostToolUse(Edit|" in probe["detail"]
    desk.cli(*probe["remedy"].split("`")[1].split()[1:])
    assert hooks_probe(desk)["status"] == "pass"


def test_install_says_which_discipline_wins(desk):
    (desk.project / ".tasksync.toml").write_text("discipline = 'nudge'")
    assert ".tasksync.toml sets another" in desk.cli("install", "--discipline", "off").out
    assert "wins" not in desk.cli("install", "--discipline", "enforce").out
    notes = desk.cli("install", "--scope", "project", "--discipline", "off", "--json").json["notes"]
    assert f"Here, {desk.config}/tasksync.toml sets another discipline, and wins." in notes


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (".claude", "elsewhere"),
        (".claude", "project/.git"),
        (".claude/skills", "elsewhere"),
        (".claude/settings.json", "elsewhere/new.json"),
        (".claude/rules/tasksync.md", "elsewhere/new.md"),
        (".tasksync.toml", "elsewhere/new.toml"),
    ],
)
def test_a_link_out_of_the_checkout_is_refused(desk, name, target):
    (desk.home / "elsewhere").mkdir()
    (link := desk.project / name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(desk.home / target)
    before = contents(desk.home)
    ran = desk.cli("install", "--scope", "project", "--discipline", "nudge", code=2)
    assert f"{link} is a link" in ran.err
    assert contents(desk.home) == before


def test_uninstall_removes_nothing_through_a_link(desk):
    desk.cli("install")
    (desk.project / ".claude").symlink_to(desk.config)
    before = contents(desk.home)
    assert "is a link" in desk.cli("uninstall", "--scope", "project", code=2).err
    assert contents(desk.home) == before


@pytest.mark.parametrize("name", ["settings.json", "rules/tasksync.md"])
def test_a_pipe_in_place_of_a_file_is_named(desk, name):
    (path := desk.project / ".claude" / name).parent.mkdir(parents=True)
    os.mkfifo(path)
    assert str(path) in desk.cli("install", "--scope", "project", code=2).err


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
    beats = ["(blocked by 1)", "in-progress", "is not on", "$ git push", "#1 is closed"]
    beats += ["#2 unblocked", "#1 reopened"]
    beats += ["tasksync ask 2", "needs-input", "#2 is free to take again"]
    assert [beat for beat in beats if beat in story] == beats
    assert (list(desk.config.iterdir()), desk.requests()) == ([], [])

    desk.open()
    run(venv / "bin/tasksync", "install")
    command = wiring.commands(wiring.read(desk.config / "settings.json"))["SessionStart"][0]
    assert "my tools" in command
    assert "Issue 1" in run("sh", "-c", command, input=desk.event("SessionStart"))
