"""What a job's workspace keeps, refuses and survives, with real git and no agent."""

import shutil
from pathlib import Path

import pytest

from tasksync.git.command import GitFailed
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.filters import unfiltered
from tasksync.runner.workspace.process import MOST_OUTPUT
from tasksync.runner.workspace.rehearsal import rehearse
from tests.support.confined import write
from tests.support.job_space import job_at, place_of

COMMIT = "git add -A; git commit -qm"
NO_TODO = "#!/bin/sh\n! git diff --cached | grep '^+.*TODO'\n"


def test_ignored_files_of_the_agents_are_told_from_output_and_outlast_checks_and_kills(team):
    team.commit({".gitignore": "lib/\nbuild/\ndist/\n*.log\n", "app/main.py": "", "lib/kept": ""})
    setup = "mkdir -p app/lib; echo made > app/lib/generated.py"
    mine = ["app/build/rules.py", "app/lib/helper.py"]
    with job_at(team.first, "echo > lib/report; ! ls app/lib/helper.py", setup=setup) as job:
        job.work(
            "mkdir -p app/build dist app/lib/__pycache__; echo 1 | tee app/main.py debug.log "
            f"dist/app.js app/lib/__pycache__/helper.pyc {' '.join(mine)}"
        )
        assert job.checker.check(job.start).result.verdict.is_yes
        assert job.clone.ignored_work() == mine

        killed = job.clone.without_litter()
        killed.__enter__()
        later = Clone(job.space.folder, job.store.place, job.store, job.committer, "work")
        later.recall(job.clone.head, job.clone.private)
        assert later.ignored_work() == mine


@pytest.mark.parametrize(
    ("script", "conflicts"),
    [
        (f"echo 1 > mine; {COMMIT} First; echo 2 > other", ()),
        (f"echo more >> leak; {COMMIT} First; git checkout -q HEAD~ leak; echo 1 > mine", ()),
        ("echo more >> leak; echo 1 > mine", ("leak",)),
    ],
)
def test_a_purged_commit_is_not_carried_along(team, script, conflicts):
    team.commit({"leak": "hush\n"}, "Purged")
    with job_at(team.first) as job:
        job.work(script)
        team.first.git("reset", "-q", "--hard", "HEAD~")
        team.first.git("push", "-qf", "origin", "main")
        team.commit({"later": ""})
        tip = job.tip()
        assert job.clone.carry(tip, job.start) == conflicts
        if conflicts:
            job.start = tip
            job.work("rm leak")
        history = job.history(tip)
        assert "b/mine" in history and "hush" not in history and "Purged" not in history
        assert job.clone.git.reaches(job.clone.head, tip)


def test_a_removed_temporary_folder_is_made_again_and_is_nobodys_fault(team):
    with job_at(team.first) as job:
        assert job.space.machine_trouble() == ""
        shutil.rmtree(job.store.folder)
        assert job.tip() == job.start
        assert "temporary folder" in job.space.machine_trouble()


def test_a_full_disk_is_told_from_an_unreadable_clone(team, mount):
    mount("-t", "tmpfs", "-o", "size=12m", "tmpfs", team.first.env["TMPDIR"])
    with job_at(team.first) as job:
        with pytest.raises(GitFailed) as wrecked:
            job.work("echo '* working-tree-encoding=UTF-16' > .gitattributes; echo 1 > mine")
        assert job.space.machine_trouble(wrecked.value) == ""
        with pytest.raises((GitFailed, OSError)) as full:
            job.work("rm .gitattributes; cat /dev/zero > $PWD/../filler || true")
        assert "is full" in job.space.machine_trouble(full.value)
        assert "is full" in job.space.machine_trouble()


def test_a_flood_of_output_keeps_its_start_and_its_end(team):
    flood = "echo first; yes 0123456789 | head -c 33000000; echo last; exit 7"
    with job_at(team.first, flood) as job:
        ran = job.checker.check(job.start).ran
    rows = ran.output.split("\n")
    assert (ran.code, rows[0], rows[-1]) == (7, "first", "last") and len(
        ran.output
    ) < MOST_OUTPUT + 99
    (cut,) = set(rows[1:-1]) - {"0123456789"}
    assert "over 1 MB" in cut


def test_a_file_whose_filter_cannot_run_is_unfit_even_if_the_work_drops_the_attribute(team):
    team.commit({".gitattributes": "vault/* filter=crypt\n", "vault/old": "cipher\n"})
    for script in ("true", "rm .gitattributes"):
        with job_at(team.first) as job:
            job.work(f"echo plain | tee vault/new other; git mv vault/old vault/moved; {script}")
            (unfit,) = unfiltered(job.clone.git, job.start, job.clone.head)
            assert "vault/new is under the git filter `crypt`" in unfit.because
    team.first.git("config", "filter.crypt.clean", "tr a-z A-Z")
    with job_at(team.first) as job:
        job.work("echo plain > vault/new")
        assert unfiltered(job.clone.git, job.start, job.clone.head) == []
        assert "+PLAIN" in job.history()


def test_what_pre_commit_has_refused_is_in_no_commit_once_it_is_mended(team):
    write(team.first.project, {".git/hooks/pre-commit": NO_TODO})
    with job_at(team.first) as job:
        job.work(f"echo TODO > mine; {COMMIT} Mine")
        refusal = job.hooks()
        assert (refusal.step, refusal.result.code, refusal.ran.output) == ("pre-commit", 1, "+TODO")
        job.work("echo done > mine")
        assert job.hooks().result.verdict.is_yes
        assert "TODO" not in job.history() and "Mine" in job.history()
    with job_at(team.first, git_hooks=False) as job:
        job.work("echo TODO > mine")
        assert job.hooks().result.verdict.is_yes


def test_a_formatters_edits_are_taken_in_and_pre_push_is_told_what_git_would_tell_it(team):
    tidy = "#!/bin/sh\n! grep -q untidy mine || { sed -i s/untidy/tidy/ mine; exit 1; }\n"
    hooks = {"pre-commit": tidy, "pre-push": '#!/bin/sh\necho "$1"; cat; exit 3\n'}
    write(team.first.project / ".git/hooks", hooks)
    with job_at(team.first) as job:
        job.work("echo untidy > mine")
        refusal = job.hooks()
        update = f"refs/heads/work {job.clone.head} refs/heads/work {'0' * 40}"
        assert (refusal.step, refusal.ran.output) == ("pre-push", f"origin\n{update}")
        assert "+tidy" in job.history() and "untidy" not in job.history()


def test_hooks_laid_out_as_huskys_are_run_and_the_work_cannot_switch_them_off(team):
    team.commit({".husky/pre-commit": NO_TODO})
    stub = '#!/bin/sh\nsh -e "$(dirname "$0")/../pre-commit"\n'
    write(team.first.project, {".husky/_/pre-commit": stub, ".husky/_/.gitignore": "*"})
    team.first.git("config", "core.hooksPath", ".husky/_")
    with job_at(team.first) as job:
        job.work("echo TODO > mine; echo true > .husky/pre-commit; echo > .husky/_/pre-commit")
        assert job.hooks().ran.output == "+TODO"
        assert Path(job.clone.path, ".husky/pre-commit").read_text() == "true\n"


def test_the_pre_push_hook_of_git_lfs_refuses_nothing(team):
    team.first.git("lfs", "install")
    team.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    with job_at(team.first) as job:
        job.work("echo large > new.bin")
        checked = job.hooks()
    assert (checked.step, checked.result.code) == ("pre-push", 0)
    assert not (team.bare / "lfs").exists()


def test_the_base_branch_says_what_is_included_unless_the_user_has_an_uncommitted_list(team):
    desk = team.first
    team.commit({".gitignore": ".env\n*.key\n", ".worktreeinclude": ".env\n"})
    write(desk.home, {"shared.env": "KEY=1\n", "project/deploy.key": "hush"})
    (desk.project / ".env").symlink_to("../shared.env")
    desk.git("checkout", "-qb", "contributor")
    write(desk.project, {".worktreeinclude": "*.key\n"})
    with job_at(desk) as job:
        assert job.clone.included_paths() == [str(desk.project / "deploy.key")]
    desk.git("commit", "-qam", "Include the keys")
    with job_at(desk) as job:
        assert job.clone.included_paths() == [str(desk.project / ".env")]
        assert Path(job.clone.path, ".env").read_text() == "KEY=1\n"
        assert not Path(job.clone.path, "deploy.key").exists()


def test_the_confined_agent_is_told_of_the_skills_that_it_may_use(team):
    desk, skills = team.first, team.first.project / ".claude/skills"
    team.commit(
        {
            ".claude/skills/paint/SKILL.md": "\ufeff---\r\ndescription: >\r\n  Paints\r\n---\r\n",
            ".claude/skills/ship/SKILL.md": "---\ndisable-model-invocation: true\n---\n",
        }
    )
    write(desk.home, {"mine/SKILL.md": "---\ndescription: Of my own\n---\n"})
    (skills / "linked").symlink_to(desk.home / "mine")
    with job_at(desk, sandbox=True) as job:
        job.work(f"ln -s {desk.home}/mine .claude/skills/way-out")
        assert job.space.skills().split("\n")[1:] == [
            "- .claude/skills/linked/SKILL.md: Of my own",
            "- .claude/skills/paint/SKILL.md: Paints",
        ]


@pytest.mark.parametrize("failing", ["", "setup", "pre-commit", "pre-push", "verify"])
def test_a_rehearsal_names_the_first_step_that_fails_on_the_base_branch(team, failing):
    team.commit({"step": f'test "$1" != "{failing}" || {{ echo "$1 is broken"; exit 1; }}'})
    write(team.first.project, {"step": "echo not pushed; exit 1"})
    hooks = {name: f"#!/bin/sh\nsh step {name}" for name in ("pre-commit", "pre-push")}
    write(team.first.project / ".git/hooks", hooks)
    place = place_of(team.first, "sh step verify", setup="sh step setup", sandbox=False)
    found = rehearse(place)
    assert (found.base, found.commit) == ("main", team.git("rev-parse", "main"))
    assert (found.failed, found.output) == (failing, failing and f"{failing} is broken")
