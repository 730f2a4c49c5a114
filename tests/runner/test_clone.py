"""A job's clone is a faithful checkout, and shares nothing with the user's or another job's."""

import os
import shutil
import subprocess

import pytest

from tests.support.desk import contents

FILE_URLS = ("-c", "protocol.file.allow=always")


def files_kept(team):
    """What runs have kept on this machine because no commit could hold it."""
    paths = team.first.state.glob("runs/*/*-files/**/*")
    return {
        str(path).partition("-files/")[2]: path.read_text()
        for path in paths
        if path.is_file() and ".git" not in path.parts
    }


def test_nothing_of_the_users_repository_changes_but_saved_branches(team):
    desk, project = team.first, team.first.project
    desk.open(4)
    desk.git("commit", "--allow-empty", "-qm", "Unpushed")
    desk.git("checkout", "-qb", "tasksync")  # No branch can be called tasksync/… beside this one.
    (project / "README").write_text("Stashed\n")
    desk.git("stash")
    (project / "README").write_text("Not committed\n")
    for name in ("reference-transaction", "pre-push", "post-checkout", "pre-commit"):
        (hook := project / ".git/hooks" / name).write_text('#!/bin/sh\necho $0 >> "$SHARED/hooks"')
        hook.chmod(0o755)
    team.script(
        1,
        "git checkout -q main; git stash; git stash pop; git config user.name Agent; work\n"
        "git add -A; git commit -m Mine; git push origin HEAD:main; git branch -D tasksync",
    )
    team.script(2, "work; touch .git/index.lock")
    team.script(3, "echo '* working-tree-encoding=UTF-16' > .gitattributes; work")
    team.script(4, "echo half > half")
    before, main = contents(project), team.git("rev-parse", "main")
    assert team.run(code=1) == {1: "delivered", 2: "delivered", 3: "failed", 4: "failed"}

    assert team.git("log", "--format=%s", f"main..{team.head(1)}") == "Mine"
    assert [team.changed(team.head(n)) for n in (1, 2)] == [{"file-1"}, {"file-2"}]
    assert team.git("rev-parse", "main") == main
    assert team.read("hooks").split() == ["./.git/hooks/pre-commit", "./.git/hooks/pre-push"] * 2
    assert "unreadable" in team.detail(3) and team.leases()[3].attempts == 1
    assert files_kept(team)["file-3"] == "more\n"
    after = contents(project)
    assert {path: after[path][2] for path in before} == {p: x[2] for p, x in before.items()}
    (kept,) = set(team.branches(project)) - {"main", "tasksync"}
    added = {str(path.relative_to(project / ".git")) for path in after.keys() - before.keys()}
    assert {name for name in added if not name.startswith(("objects/", "logs/"))} == {
        f"refs/heads/{kept}"
    }
    assert team.git("show", f"{kept}:half", cwd=project) == "half" and kept in team.last.out
    assert not os.listdir(desk.env["TMPDIR"])


def test_two_workers_share_no_stash_and_take_turns_at_a_port(team):
    issues = team.first.open(2)
    del team.repo.labels["in-progress"]

    def another_worker_is_quicker(request, execute):
        if "createLabel" in request.query:
            team.repo.add_label("in-progress")
        return execute()

    team.github.intercept = another_worker_is_quicker
    steps = (
        'after() { until [ -e "$SHARED/$1" ]; do sleep 0.05; done; }\n'
        "echo $N $TASKSYNC_WORKER >> README; {wait_to_stash}; git stash; touch $SHARED/stashed-$N\n"
        "after {pop_after}; git stash pop; touch $SHARED/popped-$N; finish"
    )
    for number, first, then in ((1, "true", "stashed-2"), (2, "after stashed-1", "popped-1")):
        team.script(number, steps.replace("{wait_to_stash}", first).replace("{pop_after}", then))
    verify = (
        "cd $SHARED; mkdir port || { touch clash; exit 1; }; "
        "until [ -e clash ]; do sleep 0.05; done; rmdir port"
    )
    assert team.run("--workers", 2, TASKSYNC_VERIFY=verify) == {1: "delivered", 2: "delivered"}
    for number in (1, 2):
        assert team.git("show", f"{team.head(number)}:README") == f"Widgets\n{number} {number}"
        assert ("addLabelsToLabelable", number) in team.github.applied
    assert sorted(team.starts()) == [1, 2] and all(x.labels == ["tasklist"] for x in issues)


def add_submodules(team):
    """`lib` has `deep` in it, and each has an address that is relative to its parent's."""
    desk, folder = team.first, team.bare.parent
    for name in ("deep", "lib"):
        desk.git("init", "-qb", "main", path := folder / name)
        (path / "code").write_text(f"{name}\n")
        (path / ".gitignore").write_text("*.tmp\n")
        if name == "lib":
            desk.git(*FILE_URLS, "submodule", "add", "../deep", cwd=path)
        desk.git("add", ".", cwd=path)
        desk.git("commit", "-qm", "First", cwd=path)
    desk.git(*FILE_URLS, "submodule", "add", "../lib")
    team.commit({"README": "Widgets, with a library\n"})


def test_submodules_are_there_and_work_that_no_commit_holds_neither_passes_nor_is_lost(team):
    add_submodules(team)
    team.first.open(4)
    team.script(1, "git status --short > $SHARED/status; touch lib/deep/cheat.tmp; work")
    team.script(2, "echo mine > lib/deep/code; work")
    nest = "git init -q new; cd new; echo mine > code; git add .; git commit -m x; cd .."
    identity = "export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a"
    team.script(3, f"bash -c '{identity}; {nest}'; work")
    team.script(
        4,
        f"case $TURN in 1) bash -c '{identity}; {nest}'; git add -A; git commit -m Mine;;\n"
        "*) rm -rf new/.git;; esac; finish",
    )
    env = {
        "TASKSYNC_RUN_SETUP": "git submodule update --init --recursive && touch lib/built.tmp",
        "TASKSYNC_VERIFY": "cat lib/code lib/deep/code lib/built.tmp && ! ls lib/deep/cheat.tmp",
    }
    outcomes = team.run(code=1, **env)
    assert outcomes == {1: "delivered", 2: "failed", 3: "failed", 4: "delivered"}
    assert team.changed(team.head(1)) == {"file-1"} and team.read("status") == ""
    assert "lib/deep is a submodule with work" in team.read("prompt-2")
    assert all("new is a git repository of its own" in team.read(f"prompt-{n}") for n in (3, 4))
    assert team.git("show", f"{team.head(4)}:new/code") == "mine"
    kept = files_kept(team)
    assert kept["lib/deep/code"] == kept["new/code"] == "mine\n"


def test_a_killed_runs_edit_in_a_submodule_is_kept(team, issue):
    add_submodules(team)
    team.script(1, "echo mine > lib/deep/code; pause")
    with team.running() as run:
        run.kill()
    assert team.run() == {1: "skipped"} and files_kept(team)["lib/deep/code"] == "mine\n"


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_checkout_gives_the_whole_history(team, option):
    desk = team.first
    desk.open(2)
    team.commit({"README": "Second\n"})
    team.git("config", "uploadpack.allowFilter", "true")
    shutil.rmtree(desk.project)
    desk.git("clone", "-q", option, team.bare.as_uri(), desk.project, cwd=desk.home)
    team.script(1, "git show HEAD~1:README > old; finish")
    team.script(2, "echo half > half")
    assert team.run(code=1) == {1: "delivered", 2: "failed"}
    assert team.git("show", f"{team.head(1)}:old") == "Widgets"
    assert team.git("show", f"{team.kept(2)[0]}:half", cwd=desk.project) == "half"
    assert (desk.project / ".git/shallow").exists() == (option == "--depth=1")
    desk.git("fsck", "--connectivity-only")


def sign_with_new_key(desk, passphrase):
    key = desk.home / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", key], check=True)
    settings = {"user.name": "Ada", "user.email": "ada@example.invalid", "user.signingKey": key}
    for name, value in (settings | {"gpg.format": "ssh", "commit.gpgSign": "true"}).items():
        desk.git("config", name, value)
    (signers := desk.home / "signers").write_text(f"* {key.with_suffix('.pub').read_text()}")
    return "-c", f"gpg.ssh.allowedSignersFile={signers}"


def test_commits_are_signed_and_signed_off_and_lfs_objects_go_both_ways(team, issue):
    desk = team.first
    desk.git("remote", "set-url", "origin", team.bare.as_uri())
    desk.git("lfs", "install")
    team.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old and large\n"})
    shutil.rmtree(desk.project / ".git/lfs")
    trusting = sign_with_new_key(desk, "")
    team.script(1, "cat old.bin > a.bin; echo 1 >> a.bin; git add -A; git commit -m Mine\n"
                   "echo two > b.bin; finish")  # fmt: skip
    env = {"TASKSYNC_RUN_SIGNOFF": "true", "TASKSYNC_VERIFY": "grep large old.bin a.bin"}
    assert team.run(**env) == {1: "delivered"}
    shape = "--format=%G? %an %cn %(trailers:separator=%x2C)"
    rows = team.git(*trusting, "log", shape, f"main..{team.head(1)}").splitlines()
    assert rows == ["G Ada Ada Signed-off-by: Ada <ada@example.invalid>"] * 2
    assert "git-lfs" in team.git("show", f"{team.head(1)}:b.bin")
    uploaded = {content for *_, content in contents(team.bare / "lfs/objects").values()}
    assert uploaded == {b"old and large\n", b"old and large\n1\n", b"two\n"}


def test_a_key_that_needs_a_person_is_named_once(team):
    team.first.open(2)
    trusting = sign_with_new_key(team.first, "made-up-passphrase")
    assert team.run() == {1: "delivered", 2: "delivered"}
    assert team.last.err.count("cannot be signed") == 1
    assert team.git(*trusting, "log", "-1", "--format=%G? %an", team.head(2)) == "N Ada"
