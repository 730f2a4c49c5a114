"""Repositories, hosts, tokens and settings, in the places where people really work."""

import os
import subprocess

import pytest

from tasksync.claude import wiring
from tasksync.github import hosts
from tests.support.desk import NOTHING

W = "https://github.com/acme/widgets.git"
FORK = "https://github.com/me/fork.git"

# Checked against gh 2.102: remotes, git config, environment, and the repository that it chose.
REMOTES = [
    ({"origin": W}, {}, {}, "github.com acme/widgets"),
    ({"origin": "git@github.com:acme/w.git"}, {}, {}, "github.com acme/w"),
    ({"origin": "https://user:pw@github.com/acme/w/"}, {}, {}, "github.com acme/w"),
    ({"origin": "https://www.GitHub.com/Acme/w.js.git"}, {}, {}, "github.com Acme/w.js"),
    ({"origin": "ssh://git@ssh.github.com:443/acme/w.git"}, {}, {}, "github.com acme/w"),
    ({"origin": "git@work:acme/w.git"}, {}, {}, "github.com acme/w"),
    (
        {"origin": "gh:acme/w"},
        {"url.https://github.com/.insteadOf": "gh:"},
        {},
        "github.com acme/w",
    ),
    ({"origin": FORK, "upstream": W}, {}, {}, "github.com acme/widgets"),
    ({"origin": FORK, "github": W}, {}, {}, "github.com acme/widgets"),
    ({"aaa": FORK, "origin": W}, {}, {}, "github.com acme/widgets"),
    (
        {"origin": FORK, "upstream": W},
        {"remote.origin.gh-resolved": "base"},
        {},
        "github.com me/fork",
    ),
    ({"origin": FORK}, {"remote.origin.gh-resolved": "acme/w"}, {}, "github.com acme/w"),
    (
        {"upstream": "https://gitlab.example/x/y.git", "origin": W},
        {},
        {},
        "github.com acme/widgets",
    ),
    ({"origin": W}, {}, {"GH_REPO": "other/one"}, "github.com other/one"),
    ({"origin": W}, {}, {"GH_REPO": "ghe.example/other/one"}, "ghe.example other/one"),
    (
        {"upstream": W, "origin": "https://ghe.example/x/y"},
        {},
        {"GH_HOST": "ghe.example"},
        "ghe.example x/y",
    ),
    ({"origin": "https://ghe.example/x/y.git"}, {}, {}, None),
    ({"origin": "https://github.com.evil.example/x/y.git"}, {}, {}, None),
    ({"origin": "/srv/git/x/y.git"}, {}, {}, None),
]


def arrange(desk, remotes, config):
    desk.git("remote", "remove", "origin")
    for name, url in remotes.items():
        desk.git("remote", "add", name, url)
    for key, value in config.items():
        desk.git("config", key, value)
    # ssh finds its config by the password file, not by HOME, so the real one is told where.
    (desk.home / "ssh_config").write_text("Host work\n  HostName github.com\n")
    tool(desk, "ssh", f'exec /usr/bin/ssh -F {desk.home}/ssh_config "$@"')


def tool(desk, name, script):
    (path := desk.home / "bin" / name).parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    desk.env["PATH"] = f"{path.parent}:{desk.env['PATH']}"


def probe(desk, name, *arguments, **env):
    checks = desk.run("doctor", "--json", *arguments, **env).json["checks"]
    return next(check for check in checks if check["name"] == name)


@pytest.mark.parametrize(("remotes", "config", "env", "expected"), REMOTES)
def test_discovery_agrees_with_gh(desk, remotes, config, env, expected):
    if "git@work" in str(remotes) and not os.path.exists("/usr/bin/ssh"):
        pytest.skip("needs ssh")
    arrange(desk, remotes, config)
    found = probe(desk, "repository", **env)
    if expected:
        host, name = expected.split()
        assert found["detail"].startswith(f"{name} on {host}, from ")
    else:
        assert (found["status"], desk.requests()) == ("fail", [])


@pytest.mark.parametrize(
    ("host", "env", "endpoint", "token"),
    [
        ("github.com", {"GH_TOKEN": "a", "GITHUB_TOKEN": "b"}, "api.github.com/graphql", "a"),
        ("github.com", {"GH_TOKEN": "", "GITHUB_TOKEN": "b"}, "api.github.com/graphql", "b"),
        ("t.ghe.com", {"GH_TOKEN": "a"}, "api.t.ghe.com/graphql", "a"),
        ("x.example", {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "c"}, "x.example/api/graphql", "c"),
        ("y.example", {"GH_TOKEN": "a"}, "y.example/api/graphql", "from-gh-for-y.example"),
    ],
)
def test_endpoint_and_token_by_host(desk, monkeypatch, host, env, endpoint, token):
    tool(desk, "gh", 'echo "from-gh-for-$4"')
    for name, value in (env | {"PATH": desk.env["PATH"]}).items():
        monkeypatch.setenv(name, value)
    assert (hosts.endpoint(host), hosts.token(host)[0]) == (f"https://{endpoint}", token)


def test_ghs_login_never_follows_an_override(desk):
    tool(desk, "gh", "echo from-gh")
    assert "Set GH_TOKEN" in desk.cli("list", code=3, GH_TOKEN=None).err
    assert desk.requests() == []


def test_a_host_that_gh_is_logged_in_to(desk):
    arrange(desk, {"origin": "git@ghe.example:x/y.git"}, {})
    (desk.home / ".config/gh").mkdir(parents=True)
    (desk.home / ".config/gh/hosts.yml").write_text("ghe.example:\n    user: me\n")
    assert probe(desk, "repository")["detail"].startswith("x/y on ghe.example")


def test_a_loopback_remote_gets_no_token_and_gh_repo_works(desk):
    desk.open()
    arrange(desk, {"origin": desk.github.url.replace("graphql", "acme/widgets")}, {})
    assert (desk.start(), desk.requests()) == (NOTHING, [])
    assert "GH_REPO" in probe(desk, "repository")["remedy"]
    assert "Issue 1" in desk.other("second", GH_REPO="acme/widgets").start().model


def test_a_subdirectory_of_a_linked_worktree(desk):
    desk.open(2)
    (desk.project / ".tasksync.toml").write_text("max_tasks = 1")
    desk.git("add", ".")
    desk.git("commit", "-m", "Settings")
    desk.git("worktree", "add", str(desk.home / "tree"))
    (deep := desk.home / "tree" / "a" / "b").mkdir(parents=True)
    desk.start()
    desk.requests()
    other = desk.other("other", cwd=deep)
    other.refresh()
    assert (list(other.tasks()), desk.requests()) == (["1"], [])


def test_a_fork_pushes_only_to_ghs_choice(desk):
    arrange(desk, {"origin": FORK, "upstream": W}, {})
    forked, (issue,) = desk.github.repository("me/fork").open("Theirs"), desk.open()
    assert "acme/widgets has" in desk.start().model
    desk.git("remote", "remove", "upstream")
    desk.finish(1)
    assert (issue.state, forked.state) == ("CLOSED", "OPEN")


def test_the_list_keeps_its_repository_after_a_cd(desk):
    (issue,), inner = desk.open(), desk.project / "vendor"
    desk.start()
    theirs = desk.clone(inner, "other/lib").open("Theirs")
    moved = desk.other(desk.session, cwd=inner)
    assert moved.pull() == NOTHING
    moved.finish(1)
    assert (issue.state, theirs.state) == ("CLOSED", "OPEN")
    assert "mirrors acme/widgets" in moved.cli("pull", "--repo", "other/lib", code=2).err
    assert "mirrors the label" in moved.cli("pull", "--label", "typo", code=2).err


def test_japanese_emoji_and_crlf_under_a_locale_that_is_not_utf8(desk):
    desk.repo.open("日本語 👩\u200d💻", "一\r\n二")
    env = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "cold": True}
    assert (
        "日本語"
        in desk.run("hook", stdin=desk.event("SessionStart"), **env).json["hookSpecificOutput"][
            "additionalContext"
        ]
    )
    assert "日本語 👩\u200d💻" in desk.cli("list", **env).out
    assert "\n一\n二\n" in desk.task(1)["description"]
    assert desk.cli("pull", "--json").json["drift"] is False


@pytest.mark.parametrize("scope", ["user", "project"])
def test_the_hook_imports_nothing_from_the_checkout(desk, scope):
    desk.open()
    desk.cli("install", "--scope", scope)
    (desk.project / "tasksync").mkdir()
    for name in ("json.py", "tasksync/__init__.py", "tasksync/__main__.py"):
        (desk.project / name).write_text("raise SystemExit('imported from the checkout')")
    settings = (desk.config if scope == "user" else desk.project / ".claude") / "settings.json"
    command = wiring.commands(wiring.read(settings))["SessionStart"][0]
    env, event = desk.env | {"PYTHONPATH": "."}, desk.event("SessionStart")
    done = subprocess.run(
        command, shell=True, input=event, env=env, cwd=desk.project, capture_output=True
    )
    assert (b"Issue 1" in done.stdout, done.stderr) == (True, b"")


def test_a_read_only_config_directory(desk, mount):
    desk.open()
    desk.start()
    mount("--bind", desk.config, desk.config)
    mount("-o", "remount,bind,ro", desk.config)
    assert "allowWrite" in desk.cli("done", 1, code=1).err
    assert all("Issue 1" in desk.cli(*words.split()).out for words in ("list", "show 1", "graph"))
    assert probe(desk, "state")["status"] == "fail"


# Settings


def label_of(desk, *arguments, **env):
    return desk.run("list", "--json", *arguments, **env).json["label"]


def test_precedence(desk):
    desk.settings('label = "user"')
    assert label_of(desk) == "user"
    (desk.project / ".tasksync.toml").write_bytes(
        b'\xef\xbb\xbfLABEL = "repo"\r\nClose = "Never"\r\n'
    )
    assert label_of(desk) == "repo"
    assert label_of(desk, TASKSYNC_LABEL="env") == "env"
    assert label_of(desk, "--label", "flag", TASKSYNC_LABEL="env") == "flag"


@pytest.mark.parametrize(
    ("users", "repositorys", "closed"),
    [
        ('close = "never"', 'close = "always"', False),
        ("push = false", "push = true", False),
        ("max_closes = 0", "max_closes = 5", False),
        ('close = "always"', 'close = "never"', False),
        ('close = "always"', 'close = "unless-pr"', True),
    ],
)
def test_a_repositorys_file_can_only_tighten(desk, users, repositorys, closed):
    (issue,) = desk.open()
    desk.settings(users)
    (desk.project / ".tasksync.toml").write_text(repositorys)
    desk.start()
    desk.finish(1)
    assert (issue.state == "CLOSED") == closed


def test_doctor_names_what_a_repositorys_file_may_not_loosen(desk):
    desk.settings('trust = "strict"\ncomment = false')
    (desk.project / ".tasksync.toml").write_text('trust = "flag"\ncomment = true')
    assert "may not loosen comment, trust" in probe(desk, "settings")["detail"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("lable = 'x'", "'lable'"),
        ("ttl = -1", "`ttl`"),
        ("ttl = true", "`ttl`"),
        ("close = 'soon'", "'soon'"),
        ("label = ''", "`label`"),
        ("[guards]\nneglet = false", "`guards.neglect`"),
        ("[guards]\nsimilar_high = 60", "from 0 to 1"),
        ("label = ", "line 1"),
        ("repo = 'nonsense'", "'nonsense'"),
        ("repo = 'evil.example/acme/widgets'", "none of this checkout's remotes"),
    ],
)
def test_a_wrong_setting_is_named(desk, content, named):
    (desk.project / ".tasksync.toml").write_text(content + "\n")
    assert named in desk.cli("list", code=2).err
    assert (named in desk.start().user, desk.prompt(), desk.requests()) == (True, NOTHING, [])


def test_a_wrong_variable_is_named(desk):
    assert "TASKSYNC_PUSH" in desk.cli("list", code=2, TASKSYNC_PUSH="maybe").err
    assert "TASKSYNC_TTL" in desk.cli("list", code=2, TASKSYNC_TLL="1").err
