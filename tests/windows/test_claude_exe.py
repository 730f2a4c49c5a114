"""The real claude.exe, offline, against a scripted model and the fake GitHub."""

import json
import re
import shutil
from pathlib import Path

from tests.conftest import WINDOWS_CLAUDE
from tests.real_claude.test_round_trip import until, update
from tests.support import no_shell
from tests.support.claude_rig import MockModel, Rig, Text, ToolUse


def test_the_round_trip(tmp_path, desk):
    no_shell.with_remote(desk)
    first, second = desk.open(2)
    second.blockers.append(first)

    def work(_):
        no_shell.commit(desk, "version = 1")
        return update(1, "completed")

    with MockModel() as model:
        names = ("PATH", "GITHUB_GRAPHQL_URL", "GH_TOKEN", "GH_REPO")
        rig = Rig(Path(WINDOWS_CLAUDE), tmp_path, model, {name: desk.env[name] for name in names})
        before = (desk.config / "settings.json").read_bytes()
        desk.cli("install")
        # Under Wine, a busy machine takes longer to start Python than a hook may take in all.
        settings = desk.config / "settings.json"
        settings.write_bytes(re.sub(rb'"timeout": \d+', b'"timeout": 300', settings.read_bytes()))
        start = update(1, "in_progress")
        labelled = until(lambda: "in-progress" in first.labels, ToolUse("TaskList"))
        # If the first hook gives up on GitHub, the one beside the prompt brings the tasks.
        listed = until(lambda: list(desk.config.glob("tasks/*/2.json")), ToolUse("TaskList"))
        model.script(listed, start, labelled, work, Text("done"))
        ran = rig.run_print("work", timeout=600)
        assert ran.returncode == 0, ran
        assert "#2 [pending] [gh#2] Issue 2 [blocked by #1]" in model.tool_results()[0].text
        assert ("addLabelsToLabelable", 1) in desk.github.applied
    assert "the work has not landed" in desk.run("sync", "--all").out
    assert first.state == "OPEN"
    assert "nothing was removed" in desk.cli("uninstall", "--purge", code=1).err.lower()

    desk.git("push", "-q")
    desk.run("sync", "--all")
    assert (first.state, first.labels, second.state) == ("CLOSED", ["tasklist"], "OPEN")
    assert (desk.project / ".git/refs/heads/main").read_text()[:7] in first.comments[0]

    desk.cli("uninstall", "--purge")
    assert (desk.config / "settings.json").read_bytes() == before
    assert not desk.state.exists()


def test_run_points_to_wsl(desk):
    assert "WSL" in desk.cli("run", code=2).err
    assert "WSL" in desk.run("doctor").out


def test_a_git_in_the_checkout_is_not_started(desk):
    desk.open()
    shutil.copy(Path(desk.env["SYSTEMROOT"], "System32/hostname.exe"), desk.project / "git.exe")
    assert "Issue 1" in desk.cli("list").out


def test_ghs_hosts_are_read_from_appdata(desk):
    (hosts := desk.home / "Roaming/GitHub CLI/hosts.yml").parent.mkdir(parents=True)
    hosts.write_text("git.example.com:\n    user: me\n")
    desk.git("remote", "set-url", "origin", "https://git.example.com/acme/widgets.git")
    desk.open()
    listed = desk.cli("list", "--json", APPDATA=str(desk.home / "Roaming")).out
    assert len(json.loads(listed)["issues"]) == 1
