"""What must go on working in the sandbox for a team that has changed no setting."""

import json
import sys
import tempfile

import pytest

from tasksync.runner.workspace.rehearsal import rehearse
from tests.real_claude.test_sandbox import bash, complete, create, read, seen_in
from tests.support.claude_rig import Text
from tests.support.confined import THROUGH_THE_PROXY, serving, write
from tests.support.job_space import place_of

MANAGER = f"{sys.executable} -S -c 'import multiprocessing as m; m.Manager()'"


def test_the_users_deny_rules_hold(confined, model):
    desk = confined.desk
    names = (".env", "of-project", "of-local", "by-path", "asked", "open")
    ours = {"permissions": {"deny": ["Read(/of-project)", "Edit(absent)", "Bash(touch:*)"]}}
    confined.push({name: f"content of {name}" for name in names[1:]})
    confined.push({".worktreeinclude": ".env", ".gitignore": ".env"})
    confined.push({".claude/settings.json": json.dumps(ours)})
    local = {"permissions": {"deny": ["Read(./of-local)"], "ask": ["Read(asked)"]}}
    write(
        desk.project, {".env": "content of env", ".claude/settings.local.json": json.dumps(local)}
    )
    deny = ["Read(.env)", f"Read(/{desk.project}/by-path)", f"Read(/{confined.system}/**)"]
    write(confined.system, {"file": "content of system"})
    confined.rig.write_settings({"permissions": {"deny": deny}})
    confined.settings(verify=f"grep -q content .env && test ! -e {confined.system}/file")
    desk.open()
    model.script([read(name) for name in names], bash("touch made"), bash("sh -c 'cat .en?'"))
    model.script(
        create("work"), bash("git add -A && git commit -qm Work"), complete(), Text("Done.")
    )

    assert confined.machines.run() == {1: "delivered"}
    print(*model.tool_results(), sep="\n")
    assert seen_in(str([request.body for request in model.requests])) == {"open"}
    assert not model.tool_results()[-2].is_error and confined.delivered() == ["work"]


def test_links_a_long_temporary_folder_and_the_checks_output(confined, model):
    desk = confined.desk
    write(desk.project, {".agents/skills/paint/SKILL.md": "---\ndescription: Paints\n---\n"})
    (desk.project / ".claude").symlink_to(".agents")
    confined.push({".worktreeinclude": ".env", ".gitignore": ".env"})
    write(desk.project.parent, {"shared.env": "content of env"})
    (desk.project / ".env").symlink_to("../shared.env")
    (temp := confined.temp / ("long" * 30)).mkdir()
    confined.settings(verify="echo content of check; test -e mended", setup="cat .env")
    desk.open()
    model.script(bash("cat .env; touch work; git add -A && git commit -qm Work"), complete())
    model.script(Text("Done."), read("../.output/check.txt"), create("../.output/forged"))
    model.script(create("mended"), complete(), Text("Mended."))

    assert confined.machines.run(TMPDIR=str(temp)) == {1: "delivered"}
    print(*(results := model.tool_results()), sep="\n")
    assert [result.is_error for result in results] == [False, False, False, True, False, False]
    assert seen_in(str([result.text for result in results])) == {"env", "check"}
    assert confined.delivered() == ["mended", "work"] and not list(temp.iterdir())


def test_a_file_under_a_filter_goes_back_to_the_agent_and_is_never_pushed(confined, model):
    confined.push({".gitattributes": "vault/* filter=crypt\n"})
    confined.desk.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    confined.settings()
    confined.desk.open()
    model.script(bash("mkdir vault; echo plain > vault/new; git add -A; git commit -qm Mine"))
    model.script(complete(), Text("Done."), bash("mv vault/new work; echo > work"))
    model.script(complete(), Text("Mended."))

    assert confined.machines.run() == {1: "delivered"}
    assert "under the git filter `crypt`" in model.turns()[-1].text
    assert "plain" not in confined.machines.git("log", "-p", "--all")


def test_a_hooks_refusal_goes_back_to_the_agent_who_is_told_of_the_skills(confined, model):
    confined.push(
        {".claude/skills/paint/SKILL.md": "---\ndescription: Paints\n---\ncontent of skill"}
    )
    hook = "#!/bin/sh\n! git diff --cached | grep '^+.*TODO'"
    write(confined.desk.project, {".git/hooks/pre-commit": hook})
    confined.settings()
    confined.desk.open()
    model.script(read(".claude/skills/paint/SKILL.md"), bash("echo TODO: paint > work"))
    model.script(complete(), Text("Done."), bash("echo blue > work"), complete(), Text("Mended."))

    assert confined.machines.run() == {1: "delivered"}
    assert ".claude/skills/paint/SKILL.md: Paints" in model.turns()[0].text
    assert seen_in(model.tool_results()[0].text) == {"skill"}
    assert "+TODO: paint" in model.turns()[-1].text
    assert "TODO" not in confined.machines.git("log", "-p", "--all")


def test_a_check_that_needs_a_socket_costs_one_turn_and_names_the_setting(confined, model):
    confined.settings(verify=MANAGER)
    confined.desk.open()
    model.script(create("work"), complete(), Text("Done."))

    assert confined.machines.run(code=1) == {1: "stopped"}
    detail = confined.machines.detail(1)
    assert "allow_sockets" in detail and "Mend the default branch" not in detail
    assert len(model.turns()) == 3


@pytest.fixture
def rehearsed(confined, monkeypatch):
    for name, value in confined.desk.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    return lambda verify, **run: rehearse(place_of(confined.desk, verify, **run))


def test_a_refused_socket_is_named_and_can_be_allowed(rehearsed):
    found = rehearsed(MANAGER)
    assert found.failed == "verify" and "`allow_sockets = true`" in found.cause, found
    assert rehearsed(MANAGER, allow_sockets=True).failed == ""


def test_the_hosts_that_a_rehearsal_names_are_enough(confined, rehearsed):
    with serving(confined.system) as server:
        setup = f"{THROUGH_THE_PROXY} curl -fs http://{server.host}/"
        found = rehearsed("true", setup=setup)
        assert (found.failed, found.hosts) == ("setup", ("127.0.0.1",))
        assert "allow_hosts" in found.cause and server.asked == []
        assert rehearsed("true", setup=setup, allow_hosts=found.hosts).failed == ""


def test_the_pythons_that_uv_has_installed_are_there(confined, rehearsed):
    write(confined.home / ".local/share/uv", {"python/3/bin/python": "", "credentials/token": ""})
    verify = "cd ~/.local/share/uv; test $UV_PYTHON_INSTALL_DIR = $PWD/python && ! ls credentials"
    assert rehearsed(f"{verify} && ls python/3/bin/python").failed == ""


def test_a_hook_is_confined_and_what_it_misses_is_named(confined, rehearsed):
    write(confined.home, {"rules": "content of home"})
    hook = f"#!/bin/sh\ntouch {confined.system}/made; cat ~/rules"
    write(confined.desk.project, {".git/hooks/pre-commit": hook})
    found = rehearsed("true")
    assert found.failed == "pre-commit" and not (confined.system / "made").exists()
    assert "allow_write" in found.cause and f"{confined.home}/rules" in found.cause, found
    assert rehearsed("echo an ordinary failure; false", git_hooks=False).cause == ""
