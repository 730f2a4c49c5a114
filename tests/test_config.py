"""Reading the settings, and the limits on a repository's file."""

import os
import subprocess
import sys

import pytest

from tasksync import config
from tasksync.errors import UsageError
from tasksync.settings import Guards, Run, Settings

SAMPLE = """\
priority = ["fire", "smoke"]
skip_labels = ["later"]
verify = "make Test"
receipt = false
waiting_label = "question"
close = "landed"

[run]
setup = "npm ci"
attempts = 3
lease = 60
timeout = 120

[guards]
similar_high = 1
"""
MEANT = Settings(
    priority=("fire", "smoke"),
    skip_labels=("later",),
    verify="make Test",
    receipt=False,
    waiting_label="question",
    close="landed",
    run=Run("npm ci", 3, 60, 120),
    guards=Guards(similar_high=1),
)


@pytest.fixture
def load(desk):
    def load(repositorys="", users="", **variables):
        desk.settings(users)
        (desk.project / ".tasksync.toml").write_bytes(repositorys.encode())
        return config.load(str(desk.project), variables)

    return load


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        "\ufeff" + SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r").replace(" ", "\xa0"),
        SAMPLE.replace("[run]", "[Run]").replace("lease", "LEASE").replace("landed", "Landed"),
        SAMPLE.replace("skip_labels", "Skip-Labels").replace('"fire"', '" fire "'),
    ],
)
def test_a_file_as_people_save_it(load, text):
    assert load(text).settings == MEANT


def test_variables(load):
    settings = load(
        TASKSYNC_PRIORITY="fire, smoke", TASKSYNC_RUN_LEASE="5", TASKSYNC_RUN_AUTO_MERGE="True"
    ).settings
    assert settings == Settings(priority=("fire", "smoke"), run=Run(lease=5, auto_merge=True))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("priority = 3", "`priority` .* list of label names"),
        ("priority = ['a', 1]", "`priority` .* list of label names"),
        ("priority = [{a = 'b'}]", "`priority` .* list of label names"),
        ("[priority]", "`priority` .* list of label names"),
        ("priority = ['P0', 'p0']", "`priority` .* repeated"),
        ("skip_labels = [' ']", "`skip_labels` .* empty"),
        ("skip_labels = ['TaskList']", "`label` .* `skip_labels`"),
        ("waiting_label = ''", "`waiting_label` cannot be empty"),
        ("waiting_label = 'TaskList'", "`label` and `waiting_label`"),
        ("waiting_label = 'In-Progress'", "`progress_label` and `waiting_label`"),
        ("verify = ['a']", "`verify` .* one text"),
        ("receipt = 'maybe'", "`receipt` .* true or false"),
        ("close = 'soon'", '`close` .* one of "always"'),
        ("run = 1", r"under \[run\]"),
        ("run.allow_read = '/data/a,b'", "`run.allow_read` .* Write it as a list"),
        ("run.poll = 0", "`run.poll` .* 1 or more"),
        ("run.attempts = 0", "`run.attempts` .* 1 or more"),
        ("run.lease = 0", "`run.lease` .* 1 or more"),
        ("run.timeout = 0", "`run.timeout` .* 1 or more"),
        ("run.timeout = 1.5", "`run.timeout` .* whole number"),
        ("[run]\nverify = 'make'", "Move `verify` above"),
        ("run.leese = 1", "Did you mean `run.lease`"),
        ("base = '*'", "`base` .* one branch"),
        ("base = 'a:refs/heads/main'", "`base` .* one branch"),
        ("base = '--all'", "`base` .* one branch"),
        ("run.colour = 1", "Remove it"),
        ("timeout = 1", r"Move `timeout` under `.run.`"),
        ("run.workrs = 1", "Did you mean `run.workers`"),
        ("run.budget = -1", "`run.budget` .* 0 or more"),
        ("run.budget = inf", "`run.budget` .* 0 or more"),
        ("guards.similar_high = 2", "from 0 to 1"),
        ("a." * 300 + "a = 1", "200 dots"),
    ],
)
def test_a_wrong_value_is_named(load, text, said):
    with pytest.raises(UsageError, match=said):
        load(text)


@pytest.mark.parametrize(
    ("users", "repositorys"),
    [
        ("receipt = false", "receipt = true"),
        ("assign = false", "assign = true"),
        ("", "run.auto_merge = true"),
        ("", "trusted_bots = ['theirs']"),
        ("trusted_bots = ['mine']", "trusted_bots = []"),
        ("", "token_command = 'theirs'"),
        ("", "run.notify = 'theirs'"),
        ("", "run.git_hooks = false"),
        ("", "run.allow_sockets = true"),
        ("", "run.allow_ports = true"),
        ("", "run.allow_trustd = true"),
        ("run.budget = 2.5", "run.budget = 3"),
        ("run.budget = 2.5", "run.budget = 0"),
        ("token_command = 'mine'", "token_command = 'theirs'"),
        ("", "run.sandbox = false"),
        ("", "run.allow_write = ['/']"),
        ("", "run.allow_read = ['/']"),
        ("", "run.allow_env = ['*']"),
        ("run.attempts = 1", "run.attempts = 9"),
        ("run.workers = 2", "run.workers = 9"),
        ("run.max_open = 2", "run.max_open = 0"),
        ("run.queue_label = 'mine'", "run.queue_label = ''"),
        ("assignee = '@me'", "assignee = ''"),
        ("guards.evidence = true", "guards.evidence = false"),
        ("", "close = 'always'"),
        ("verify = 'make test'", "verify = ''"),
        ("verify = 'make test'", "verify = 'true'"),
        ("discipline = 'enforce'", "discipline = 'nudge'"),
    ],
)
def test_the_users_no_stands(load, users, repositorys):
    loaded = load(repositorys, users)
    assert (loaded.ignored, loaded.notices) == ((repositorys.split()[0],), ())
    assert config.load("/gone", {}, remembered=loaded.checkout) == loaded
    assert loaded.settings == load("", users).settings


@pytest.mark.parametrize(
    ("users", "repositorys"),
    [
        ("", "assign = true"),
        ("", "run.attempts = 9"),
        ("", "run.budget = 9"),
        ("", "skip_labels = []"),
        ("", "base = 'develop'"),
        ("run.budget = 20", "run.budget = 2.5"),
        ("", "verify = 'make test'"),
        ("", "receipt = false"),
        ("", "run.sandbox = true\nrun.allow_hosts = ['a.test']"),
        ("run.auto_merge = true", "run.auto_merge = false"),
        ("discipline = 'nudge'", "discipline = 'enforce'"),
    ],
)
def test_what_a_repository_may_set(load, users, repositorys):
    assert load(repositorys, users)[:2] == (load("", repositorys).settings, ())


def test_a_repository_adds_to_the_users_lists_and_takes_nothing_from_them(load):
    users = "skip_labels = ['mine']\nrun.protected = ['db/']\nrun.allow_hosts = ['a.test']"
    theirs = "skip_labels = []\nrun.protected = ['db/', '!db/']\nrun.allow_hosts = ['b.test']"
    run = Run(protected=("!db/", "db/"), allow_hosts=("b.test", "a.test"))
    assert load(theirs, users).settings == Settings(skip_labels=("mine",), run=run)


def test_a_variable_gets_a_suggestion_only_if_one_is_really_close(load):
    with pytest.raises(UsageError, match="Remove it"):
        load(TASKSYNC_RUN_DEBUG="1")
    with pytest.raises(UsageError, match="Did you mean `TASKSYNC_RUN_WORKERS`"):
        load(TASKSYNC_WORKERS="1")


def test_the_users_variables_count_as_their_own_settings(load):
    loaded = load(
        "token_command = 'theirs'\nrun.allow_write = ['/']",
        "token_command = 'older'\ntrusted_bots = ['mine']\nrun.allow_write = ['/cache']",
        TASKSYNC_TOKEN_COMMAND="print a,b",
        TASKSYNC_RUN_SANDBOX="true",
        TASKSYNC_RUN_ALLOW_READ="/a, /b",
    )
    run = Run(sandbox=True, allow_write=("/cache",), allow_read=("/a", "/b"))
    assert loaded.settings == Settings(token_command="print a,b", trusted_bots=("mine",), run=run)


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("allow_hosts", "'a.test, b.test'", ("a.test", "b.test")),
        ("allow_hosts", "'''\r\na.test\r\nb.test\r\n'''", ("a.test", "b.test")),
        ("allow_read", "[' /data/a,b ', '']", ("/data/a,b",)),
        ("protected", "'db/'", ("db/",)),
    ],
)
def test_a_list_as_people_write_it(load, key, written, meant):
    assert load(users=f"run.{key} = {written}").settings.run == Run(**{key: meant})


def test_writes_in_the_users_name_are_announced(load):
    theirs = 'progress_label = "deploy-ok"\nwaiting_label = "a\\u001b\\nb"\nassign = true'
    progress, waiting, assign = load(theirs).notices
    assert "'deploy-ok'" in progress
    assert "`waiting_label`" in waiting and waiting.isprintable()
    assert "assign you" in assign
    assert load(theirs, users=theirs).notices == ()
    assert load("progress_label = 'In-Progress'\nassign = false", "assign = true").notices == ()
    assert load("progress_label = 'deploy-ok'", TASKSYNC_PROGRESS_LABEL="mine").notices == ()


@pytest.mark.parametrize("kind", ["device", "fifo", "folder", "huge"])
def test_a_file_of_any_size_or_kind(desk, kind):
    path = desk.project / ".tasksync.toml"
    {
        "device": lambda: path.symlink_to("/dev/zero"),
        "fifo": lambda: os.mkfifo(path),
        "folder": path.mkdir,
        "huge": lambda: path.write_text("#" * 200_000),
    }[kind]()
    assert str(path) in desk.cli("list", code=2).err


def test_a_worktree_falls_back_on_the_main_checkout(desk, load, tmp_path):
    load("ttl = 1\nmax_tasks = 2")
    assert config.load(str(tmp_path), {}, main_root=str(desk.project)).settings.ttl == 1
    (tmp_path / ".tasksync.toml").write_text("ttl = 3")
    assert config.load(str(tmp_path), {}, main_root=str(desk.project)).settings == Settings(ttl=3)


def test_remembered_values_stand_in_for_the_file(desk, load):
    remembered = load(SAMPLE).checkout
    load("ttl = 1")
    assert config.load(str(desk.project), {}, remembered=remembered).settings == MEANT
    assert load().checkout == "{}"


def test_a_valid_file_is_read_without_pydantic(desk, load):
    load(SAMPLE)
    code = "import sys, tasksync.config as c; c.load('.', {}); print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=desk.project) == b"False\n"


@pytest.mark.parametrize("content", ['label = "blocked"', 'progress_label = "needs-input"'])
def test_a_label_that_a_default_also_names_is_refused(desk, content):
    desk.settings(content)
    assert "Change one" in desk.cli("list", code=2).err
