"""The part of `doctor` that tries what a run needs."""

import pytest

from tests.support.desk import contents


def doctor(desk, *arguments, code=0, **env):
    """The probes by name. It is a plain shell unless a session is given."""
    ran = desk.run("doctor", "--json", *arguments, **env)
    assert ran.code == code, ran
    return {check["name"]: check for check in ran.json["checks"]}


def having(status, probes):
    return [name for name, probe in probes.items() if probe["status"] == status]


def tool(team, name, script):
    (team.shared / name).write_text(f"#!/bin/sh\n{script}\n")
    (team.shared / name).chmod(0o755)


@pytest.fixture
def desk(team):
    """It has what a run needs, and no hooks."""
    tool(team, "claude", 'echo "$*" >> "$SHARED/args"; echo 2.1.358')
    team.first.settings('verify = "true"\n[run]\nattempts = 3')
    team.first.git("config", "user.name", "Dev")
    team.first.git("config", "user.email", "dev@example.invalid")
    return team.first


def test_a_machine_for_runs_alone_is_healthy_and_nothing_is_written(team, desk):
    desk.open()
    (desk.project / ".tasksync.toml").write_text("[run]\nauto_merge = true\nallow_hosts = ['x']")
    before = contents(team.bare), contents(desk.project)
    probes = doctor(desk, 1)
    names = (
        "programs",
        "check",
        "git",
        "rights",
        "signatures",
        "stacks",
        "commits",
        "push",
        "issue #1",
    )
    assert [name for name in having("pass", probes) if name.startswith("run: ")] == [
        f"run: {name}" for name in names
    ]
    assert probes["hooks"]["status"] == "note" and "acceptEdits" in str(probes["run: permissions"])
    assert "run.auto_merge" in probes["settings"]["detail"]
    assert "allow_hosts" in probes["run: sandbox"]["detail"]
    assert (contents(team.bare), contents(desk.project)) == before
    assert not any(request.is_mutation for request in team.github.requests)
    assert set(team.read("args").split()) == {"--version"}
    assert "hooks" in having("fail", doctor(desk, code=1, CLAUDE_CODE_SESSION_ID="one"))


def use_lfs(team, desk):
    (desk.project / ".gitattributes").write_text("README filter=lfs\n")


def old_git(team, desk):
    cases = '*" version") echo git version 2.25.1;; *--show-scope*) exit 129;;'
    tool(team, "git", f'case "$*" in {cases} *) /usr/bin/git "$@"; esac')


BREAKAGES = {
    "programs": lambda team, desk: (team.shared / "claude").unlink(),
    "checkout": lambda team, desk: desk.git("remote", "remove", "origin"),
    "sandbox": lambda team, desk: desk.env.update(TASKSYNC_RUN_SANDBOX="true"),
    "git": old_git,
    "git, for LFS": use_lfs,
    "rights": lambda team, desk: setattr(team.repo, "permission", "TRIAGE"),
    "push": lambda team, desk: desk.git("config", "remote.origin.receivepack", "false"),
}


@pytest.mark.parametrize("name", BREAKAGES)
def test_it_finds_what_a_run_lacks(team, desk, name):
    BREAKAGES[name](team, desk)
    assert having("fail", doctor(desk, code=1)) == [f"run: {name.partition(',')[0]}"]


def test_a_colleagues_run_settings_fail_nobody_who_uses_only_sessions(team, desk):
    desk.settings("")
    del desk.env["TASKSYNC_RUN_SANDBOX"]
    assert having("fail", doctor(desk, code=1)) == ["hooks", "task tools"]
    desk.cli("install")
    (desk.project / ".tasksync.toml").write_text("[run]\nreview = true")
    BREAKAGES["push"](team, desk)
    assert {"run: sandbox", "run: push"} <= set(having("note", doctor(desk)))


def test_it_notes_what_a_run_would_do_without(team, desk):
    (issue,) = desk.open()
    team.repo.open_pr(body="Fixes #1", head="tasksync/1-abc").check("CI", "FAILURE")
    team.repo.hidden.add("checks")
    team.lease_keeper().take(1, "far:7", 2**32, 0)
    desk.git("config", "commit.gpgSign", "yes")
    desk.git("config", "gpg.program", "false")
    probes = doctor(desk, issue.number, TASKSYNC_TOKEN_COMMAND="printenv GH_TOKEN")
    assert "go unsigned" in probes["run: commits"]["detail"]
    assert "may not read check runs" in probes["run: CI"]["detail"]
    assert "git does not use it" in probes["run: token_command"]["detail"]
    assert probes["run: issue #1"]["detail"] == "a run leaves it alone: far:7 has its lease"


def test_a_program_that_setup_or_verify_lacks_is_named(desk):
    lacking = doctor(desk, code=1, TASKSYNC_RUN_SETUP="no-such-tool sync")["run: check"]
    assert "`setup` starts no-such-tool" in lacking["detail"]
    found = doctor(desk, TASKSYNC_RUN_SETUP="cd web", TASKSYNC_VERIFY="installed-by-setup")
    assert found["run: check"]["status"] == "pass"


def test_a_rehearsal_runs_the_base_branchs_commands_and_says_which_failed(team, desk):
    desk.settings("")
    settings = desk.project / ".tasksync.toml"
    settings.write_text("verify = 'test -e built'\nrun.setup = 'touch built'")
    desk.git("add", ".")
    desk.git("commit", "-qm", "Add settings")
    desk.git("push", "-q", "origin", "main")
    settings.write_text("verify = 'touch $SHARED/obeyed'")
    desk.git("commit", "-qam", "A contributor's")
    before = contents(team.bare), contents(desk.project)
    probes = doctor(desk, "--rehearse")
    assert "`test -e built` passed on main" in probes["run: rehearsal"]["detail"]
    assert "differs from the one on the default branch" in probes["run: settings"]["detail"]
    assert (contents(team.bare), contents(desk.project)) == before
    assert not (team.shared / "obeyed").exists() and "run: rehearsal" not in doctor(desk)

    settings.write_text("verify = 'true'\nrun.setup = 'echo Error: no such package; exit 3'")
    failure = doctor(desk, "--rehearse", code=1)["run: rehearsal"]
    assert failure["detail"].startswith("`setup` failed with exit code 3")
    assert "| Error: no such package" in failure["detail"] and "`setup`" in failure["remedy"]


def test_a_base_branch_that_is_not_there_is_named(desk):
    assert (
        "no branch 'next'" in doctor(desk, code=1, TASKSYNC_BASE="next")["run: settings"]["detail"]
    )
