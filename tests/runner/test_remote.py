"""A git remote that fails, refuses, hangs or wants a login."""

import shutil
import signal

from tests.support.git_server import GitServer
from tests.support.machines import outcomes


def on_branch_push(team, script):
    """The remote runs this before it takes a branch."""
    hook = team.bare / "hooks/pre-receive"
    hook.write_text(f'#!/bin/sh\ngrep -q refs/heads/ || exit 0\ncd "{team.shared}"\n{script}\n')
    hook.chmod(0o755)


def test_a_push_is_repeated_after_a_dropped_connection_and_a_servers_error(team, issue):
    on_branch_push(
        team,
        "echo >> pushes; case $(wc -l < pushes) in\n"
        "1) kill -9 $PPID;; 2) echo Internal Server Error; exit 1;; esac",
    )
    assert team.run(TASKSYNC_VERIFY="echo >> $SHARED/checks") == {1: "delivered"}
    assert (team.read("pushes"), team.read("checks"), team.starts()) == ("\n\n\n", "\n", [1])


def test_a_remote_that_takes_no_branch_stops_the_run_at_the_second_and_no_work_is_redone(team):
    team.first.open(3)
    on_branch_push(team, "echo Branches are forbidden; exit 1")
    assert team.run(code=1) == {1: "failed", 2: "stopped"} and "forbidden" in team.last.err
    assert "Allow branches under tasksync/" in team.detail(2) and 2 not in team.leases()
    on_branch_push(team, "true")
    assert team.run(1, 2, on=team.machine("second")) == {1: "delivered", 2: "delivered"}
    assert team.starts() == [1, 2]


def test_sigterm_while_a_push_hangs(team, issue):
    on_branch_push(team, "echo $$ > hangs; exec sleep 300")
    with team.running(until="hangs") as run:
        run.send_signal(signal.SIGTERM)
        assert outcomes(run.communicate(timeout=120)[0]) == {1: "stopped"}
    assert run.returncode == 130 and issue.labels == ["tasklist"]
    assert team.leases() == {} and team.saved() == [1] and team.branches() == ["main"]


def test_git_askpass_is_used(team, issue):
    (helper := team.shared / "askpass").write_text("#!/bin/sh\necho made-up-password\n")
    helper.chmod(0o755)
    with GitServer(team.bare, ["made-up-password"]) as server:
        team.first.git("remote", "set-url", "origin", server.url)
        assert team.run(GIT_ASKPASS=str(helper)) == {1: "delivered"}


def test_token_command_serves_git_is_run_again_when_refused_and_the_agent_sees_none(team, issue):
    desk, (old, new) = team.first, ("printed-first-of-two", "printed-second-of-two")
    desk.git("init", "-qb", "main", library := team.bare.parent / "lib")
    desk.git("commit", "--allow-empty", "-qm", "Of the library", cwd=library)
    desk.git("-c", "protocol.file.allow=always", "submodule", "add", "../lib")
    desk.git("lfs", "install", "--skip-repo")
    desk.git("config", "core.hooksPath", "/dev/null")  # The first large file is put there by hand.
    team.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    large = {path.name: path.read_bytes() for path in desk.project.glob(".git/lfs/objects/*/*/*")}
    shutil.rmtree(desk.project / ".git/lfs")
    desk.git("submodule", "deinit", "--all")
    shutil.rmtree(desk.project / ".git/modules")
    (token := desk.home / "token").write_text(old)
    desk.settings("token_command = 'cat ~/token'")
    desk.git("config", "credential.helper", "store")
    team.github.accounts |= {old: "you", new: "you"}
    look = "env; git config --list; grep -r printed- $TMPDIR; git -C lib log"
    team.script(1, f"{look}; cat old.bin old.bin > new.bin; finish")
    with GitServer(team.bare, [old]) as server:
        server.large_files |= large
        desk.git("remote", "set-url", "origin", server.url)

        def expire(request, execute):
            if team.starts():
                server.passwords = {new}
                token.write_text(new)
            return execute()

        team.github.intercept = expire
        assert team.run() == {1: "delivered"}
    assert list(dict.fromkeys(server.offered)) == [old, new]
    assert list(server.large_files.values()) == [b"old\n", b"old\nold\n"]
    assert "Of the library" in team.read("said") and not (desk.home / ".git-credentials").exists()
    assert "printed-" not in team.read("said") + team.last.out + team.last.err
