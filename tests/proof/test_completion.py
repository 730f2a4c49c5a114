"""What is judged of a completion, through the hooks and on real git."""

import shutil
import subprocess

import pytest

from tests.support.desk import COMMAND, NOTHING, Said
from tests.support.git_life import without_roots_rights
from tests.support.workshop import Workshop

IN_FIX = "'app.py', as it is in the branch fix, is not on origin/main"
TEN_LINES = [f"line_{number} = {number}" for number in range(10)]


@pytest.fixture
def project(desk, unhurried):
    return Workshop(desk).furnish()


def closes_after(project, issue, line):
    assert issue.state == "OPEN"
    project.sh(line)
    project.desk.stop()
    return issue.state == "CLOSED"


def stored(project, name):
    blob = project.sh(f"git hash-object {name}")
    return blob in project.sh("git cat-file --batch-all-objects --batch-check")


class Unprivileged(Workshop):
    """The commands that read the checkout run as a user who cannot read everything."""

    def run(self, *arguments, stdin=b""):
        desk, command = self.desk, without_roots_rights(COMMAND, *arguments)
        done = subprocess.run(command, input=stdin, env=desk.env, cwd=desk.cwd, capture_output=True)
        assert done.returncode == 0, done
        return done.stdout

    def update(self, task, status):
        self.desk.edit(task, status=status)
        event = self.desk.event("PostToolUse", **self.desk.update_event(task, status=status))
        return Said.of(self.run("hook", stdin=event))


@pytest.fixture
def unreadable(project, desk):
    (desk.project / "locked").touch(0)
    assert subprocess.call(without_roots_rights("test", "-r", desk.project / "locked"))
    return Unprivileged(desk)


def test_an_unreadable_file_does_not_hide_a_commit(unreadable):
    issue = unreadable.begin()
    unreadable.commit("fix")
    unreadable.sh("git checkout -q main")
    assert IN_FIX in unreadable.finish().user
    assert closes_after(unreadable, issue, "git push -q origin fix:main")


def test_an_unreadable_file_does_not_keep_a_pass_fresh(unreadable, desk):
    desk.settings('verify = "make test"')
    issue = unreadable.begin()
    unreadable.run("verify")
    unreadable.write("broken")
    assert "`tasksync verify` has not passed" in unreadable.finish().user
    assert issue.state == "OPEN"


@pytest.mark.parametrize("by_the_task", [False, True])
def test_a_huge_file_is_neither_read_nor_stored(project, desk, by_the_task):
    make = "truncate -s 40G huge.bin"
    project.sh("true" if by_the_task else make)
    issue = project.begin()
    project.sh(make if by_the_task else "true")
    project.commit("fix")
    assert "is not on origin/main" in project.finish().user
    assert sum(path.stat().st_size for path in (desk.project / ".git").rglob("*")) < 2**20
    assert closes_after(project, issue, "git push -q origin fix:main") != by_the_task
    assert not by_the_task or closes_after(project, issue, "rm huge.bin")


@pytest.mark.parametrize("setting", ["", 'close = "unless-pr"\nverify = "true"'])
def test_what_git_cannot_read_holds_until_it_can(project, desk, setting):
    desk.settings(setting)
    issue = project.begin()
    project.commit(push=True)
    desk.cli("verify", "--", *([] if "verify" in setting else ["true"]))
    project.sh("mv .git/index ../index && echo damaged > .git/index")
    told = project.finish().user
    assert "could not be read (git status failed" in told and "done 1 --force" in told
    assert closes_after(project, issue, "mv ../index .git/index")


@pytest.mark.parametrize(("back", "told"), [(1, IN_FIX), (2, "the work is gone")])
def test_earlier_work_that_git_has_collected_has_not_landed(project, back, told):
    issue = project.begin()
    project.commit("fix")
    project.commit(name="more.py")
    project.update(1, "pending")
    project.sh(
        f"git reset -q --hard HEAD~{back} && git reflog expire --expire-unreachable=now --all"
    )
    project.sh("git gc -q --prune=now && git checkout -q main")
    project.update(1, "in_progress")
    assert told in project.finish().user
    assert issue.state == "OPEN"


@pytest.mark.parametrize("tag", ["git tag idea", "git tag -am Idea idea"])
@pytest.mark.parametrize("deleted", ["before", "after"])
def test_a_commit_that_only_a_tag_has_is_not_thrown_away(project, desk, tag, deleted):
    issue = project.begin()
    project.commit(push=True)
    project.commit("fix", name="idea.py")
    if deleted == "after":
        project.finish()
    project.sh(f"{tag} && git checkout -q main && git branch -qD fix")
    project.finish()
    assert issue.state == "OPEN"
    doctor = desk.run("doctor", 1, "--json", "--session", desk.session).out
    assert "as it is in the tag idea, is not on origin/main" in doctor
    assert closes_after(project, issue, "git tag -d idea")


def test_a_merge_driver_that_keeps_one_side_is_no_proof_of_landing(project):
    project.commit(text="\n".join(TEN_LINES), push=True)
    project.sh(
        "git checkout -qb theirs && sed -i s/line_0/theirs/ app.py && git commit -qam Theirs"
    )
    project.sh("git push -q origin theirs:main && git checkout -qb fix main")
    project.sh("git config merge.ours.driver true && echo 'app.py merge=ours' > .gitattributes")
    issue = project.begin()
    project.sh("sed -i s/line_9/fixed/ app.py && git commit -qam Fix")
    assert "is not on origin/main" in project.finish().user
    assert closes_after(
        project, issue, "rm .gitattributes; git pull -qr origin main; git push origin @:main"
    )


@pytest.mark.parametrize("first", ["write", "commit"])
def test_work_from_before_the_start_holds_each_task_that_seems_empty(project, desk, first):
    issues = desk.open(2)
    desk.start()
    getattr(project, first)()
    for number in (1, 2):
        project.update(number, "in_progress")
        assert "the task changed nothing, but in this list" in project.finish(number).user
    assert closes_after(project, issues[1], "git commit -qam Work; git push -q")
    assert issues[0].state == "CLOSED"


@pytest.mark.parametrize("ending", ["end", "kill", "release", "complete"])
def test_an_earlier_sessions_work_on_the_issue_holds(project, desk, ending):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as claude:
        first = Workshop(desk.other("first", CLAUDE_PID=str(claude.pid)))
        issue = first.begin()
        first.commit("fix")
        first.sh("git checkout -q main")
        if ending in ("release", "complete"):
            first.desk.cli("release", 1) if ending == "release" else first.finish()
        if ending != "kill":
            first.desk.end()
    desk.start()
    desk.cli("start", 1)
    assert IN_FIX in project.finish().user
    assert closes_after(project, issue, "git push -q origin fix:main")
    assert not list(desk.state.glob("repos/*/work/1"))


@pytest.mark.parametrize("committed", ["before", "after"])
def test_nine_lines_of_ten_are_not_enough(project, committed):
    issue = project.begin()
    project.write("\n".join(TEN_LINES))
    if committed == "after":
        project.finish()
    project.commit(text="\n".join(TEN_LINES[:9]), push=True)
    project.write("\n".join(TEN_LINES))
    project.finish()
    assert closes_after(project, issue, "git commit -qam Tenth && git push -q")


@pytest.mark.parametrize(
    ("make", "drop"),
    [
        ("echo noise > out.log", "rm out.log"),
        ("echo idea > app.py && git stash -q", "git stash drop -q"),
        (
            "git checkout -qb idea && echo idea > app.py && git commit -qam Idea"
            " && git checkout -q main",
            "git branch -qD idea",
        ),
    ],
)
def test_what_is_thrown_away_no_longer_holds(project, make, drop):
    issue = project.begin()
    project.sh(make)
    project.commit(push=True)
    project.finish()
    assert closes_after(project, issue, drop)


def test_it_is_told_when_all_of_the_work_is_thrown_away(project, desk):
    issue = project.begin()
    project.write()
    project.finish()
    project.sh("git checkout -q .")
    told = desk.stop().user
    assert "the work is gone" in told and "done 1 --force" in told
    desk.requests()
    assert (desk.stop(), desk.requests(), issue.state) == (NOTHING, [], "OPEN")


def test_an_older_edit_in_the_same_file_holds_until_it_is_pushed_or_removed(project):
    project.commit(text="\n".join(TEN_LINES), push=True)
    project.sh("sed -i s/line_0/older/ app.py")
    issue = project.begin()
    project.sh("sed -i s/line_9/fixed/ app.py")
    project.finish()
    only_the_fix = "sed -i s/older/line_0/ app.py && git commit -qam Fix && git push -q"
    assert not closes_after(project, issue, f"{only_the_fix} && sed -i s/line_0/older/ app.py")
    assert closes_after(project, issue, "git checkout -q app.py")


def test_work_on_another_issue_in_between_is_not_this_ones(project, desk):
    first, second = project.begin(2)
    project.update(1, "pending")
    project.update(2, "in_progress")
    project.commit("other", name="other.py", push=True)
    desk.repo.open_pr(head="other")
    project.finish(2)
    project.sh("git checkout -q main")
    project.update(1, "in_progress")
    project.commit(push=True)
    project.finish()
    assert (first.state, second.state) == ("CLOSED", "OPEN")


@pytest.mark.parametrize("edited", [False, True])
def test_an_untracked_file_that_the_task_did_not_make_is_never_stored(project, desk, edited):
    desk.open()
    desk.start()
    project.write("PASSWORD=hunter2", ".env")
    project.update(1, "in_progress")
    assert not stored(project, ".env")
    if edited:
        project.write("PASSWORD=hunter2\nDEBUG=1", ".env")
        project.write(name="new.py")
    desk.cli("verify", "--", "true")
    project.finish()
    assert not stored(project, ".env")
    assert not edited or stored(project, "new.py")
    project.sh("git fsck --full && git gc -q")


def test_what_is_made_after_a_session_has_ended_is_not_its_work(project, desk):
    first = Workshop(desk.other("first"))
    issue = first.begin()
    first.desk.end()
    project.commit("unrelated", name="other.py")
    project.sh("git checkout -q main")
    desk.start()
    desk.cli("start", 1)
    project.commit(push=True)
    project.finish()
    assert issue.state == "CLOSED"


def test_a_merged_part_leaves_the_issue_open(project, desk):
    desk.settings("")
    issue = project.begin()
    project.commit("fix", push=True)
    pr = desk.repo.open_pr(head="fix", body="Part of #1")
    assert "is only part of it" in project.finish().user
    pr.merge("squash")
    assert "#1 stays open: pull request #2 is merged, and says that" in desk.cli("sync").err
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "pending"})
    project.finish()
    assert issue.state == "CLOSED"


CHANGES = {
    "commented": lambda issue, by: issue.comment("Also cover YAML.", by),
    "edited": lambda issue, by: issue.edit("Also cover YAML.", by),
}


@pytest.mark.parametrize("pulled", [False, True])
@pytest.mark.parametrize("what", CHANGES)
def test_a_maintainers_word_that_the_model_missed_sends_it_back_once(project, desk, what, pulled):
    issue = project.begin()
    project.commit()
    CHANGES[what](issue, "maintainer")
    if pulled:
        desk.cli("pull")  # the news waits for a prompt, which never comes
    (line,) = project.finish().user.splitlines()
    assert f"#1 stays open: maintainer {what}" in line
    assert desk.statuses() == {1: "pending"}
    project.update(1, "in_progress")
    assert "is not on origin/main" in project.finish().user  # its work still counts
    assert closes_after(project, issue, "git push -q")


@pytest.mark.parametrize(
    ("what", "by", "told"),
    [
        ("commented", "passer-by", False),
        *((what, "you", False) for what in CHANGES),
        *((what, "maintainer", True) for what in CHANGES),
    ],
)
def test_other_words_do_not_send_it_back(project, desk, what, by, told):
    issue = project.begin()
    CHANGES[what](issue, by)
    if told:
        assert "#1" in desk.pull().model
    project.finish()
    assert issue.state == "CLOSED"


@pytest.mark.parametrize(("started", "state"), [(True, "OPEN"), (False, "CLOSED")])
def test_a_hook_that_is_killed_halfway_changes_no_verdict(project, desk, started, state):
    (issue,) = desk.open()
    desk.start()
    if started:
        project.update(1, "in_progress")
    project.commit(push=True)
    issue.edit("Also cover YAML.", "maintainer")
    # The work is recorded by then, and the completion's proof is not.
    dying = f'case "$*" in *mktree*) kill -9 $PPID ;; *) exec {shutil.which("git")} "$@" ;; esac'
    (git := desk.home / "git").write_text(f"#!/bin/sh\n{dying}\n")
    git.chmod(0o755)
    desk.edit(1, status="completed")
    event = desk.event("PostToolUse", **desk.update_event(1, status="completed"))
    assert desk.run("hook", stdin=event, cold=True, PATH=f"{desk.home}:{desk.env['PATH']}").code < 0
    desk.stop()
    assert issue.state == state


def test_the_receipt_shows_the_projects_check_as_written_less_any_secret(project, desk):
    desk.settings(f'verify = "test ! -e broken && true ghp_{"a" * 30}"')
    issue = project.begin()
    project.commit(push=True)
    desk.cli("verify")
    project.finish()
    assert "`test ! -e broken && true [redacted]`" in issue.comments[0]


def test_doctor_shows_the_work_the_checks_and_each_verdict(project, desk):
    desk.settings('verify = "make test"')
    project.begin()
    commit = project.commit("fix")[:7]
    project.write(name="new.py")
    desk.cli("verify")
    project.finish()
    probes = desk.run("doctor", 1, "--json", "--session", desk.session).json["checks"]
    found = {probe["name"]: (probe["status"], probe["detail"]) for probe in probes}
    assert found["its work"] == ("pass", f"1 commit ({commit}) and 1 uncommitted file ('new.py')")
    assert found["its checks"] == ("pass", "`make test` passed on the final tree")
    assert found["verified?"] == ("pass", "yes: `tasksync verify` has passed on the final tree")
    assert found["landed?"] == ("note", f"no: {IN_FIX}")
