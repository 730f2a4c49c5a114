"""`sync --all`, dry runs, `check`, the Action and the views."""

import os
import pty
import re
import subprocess
import threading
import time

import pytest
from markdown_it import MarkdownIt

from tasksync.cli.pictures import _branches
from tests.support import faults
from tests.support.desk import COMMAND, contents


def many_lists(desk, repositories, each):
    repos, desks = [], []
    for n in range(repositories):
        repos.append(repo := desk.clone(desk.home / f"r{n}", f"acme/r{n}"))
        for m in range(each):
            repo.open(f"Issue {m + 1}", age=60)
        desks += [desk.other(f"s{n}-{m}", cwd=desk.home / f"r{n}") for m in range(each)]
    for one in desks:
        one.start()
    desk.requests()
    return repos, desks


def test_20_lists_over_5_repositories(desk):
    repos, desks = many_lists(desk, 5, 4)
    for at, one in enumerate(desks):
        one.edit(at % 4 + 1, status="completed")
    lock, flying, most, overlapped = threading.Lock(), [], {}, threading.Event()

    def slow(request, execute):
        with lock:
            flying.append(request.name)
            most[request.name] = max(most.get(request.name, 0), flying.count(request.name))
            if len(flying) > 1:
                overlapped.set()
        overlapped.wait(10)
        time.sleep(0.2)
        with lock:
            flying.remove(request.name)
        return execute()

    faults.inject(desk.github, slow)
    ran = desk.other("timer", cwd=desk.home).run("sync", "--all")
    assert sorted(desk.requests()) == ["Close"] * 5 + ["Lookup"] * 5 + ["Sweep"] * 5
    assert (2 <= most["Sweep"] <= 4, most["Close"]) == (True, 1)
    assert {issue.state for repo in repos for issue in repo.issues.values()} == {"CLOSED"}
    assert {status for one in desks for status in one.statuses().values()} == {"completed"}
    assert (ran.code, ran.err, ran.out.splitlines()[-1]) == (
        0,
        "",
        "20 lists, 0 unchanged, 0 failed.",
    )


def test_one_repositorys_failure_stops_no_other(desk):
    (broken, healthy), _ = many_lists(desk, 2, 1)
    broken.readable = False
    healthy.open("New")
    ran = desk.cli("sync", "--all", "--json", code=3)
    assert [(bool(one["error"]), len(one["actions"])) for one in ran.json["lists"]] == [
        (False, 1),
        (True, 0),
    ]
    assert "acme/r0" in ran.err


def test_all_skips_lists_that_are_idle_and_owe_nothing(desk):
    _, (idle, owing) = many_lists(desk, 1, 2)
    owing.update(1, "completed")
    for path in desk.state.glob("lists/*/home.json"):
        os.utime(path, (1, 1))
    assert [one["list"] for one in desk.cli("sync", "--all", "--json").json["lists"]] == [
        owing.session
    ]
    assert idle.task(1)["status"] == "pending"


def on_a_terminal(desk, *arguments, **env):
    ours, theirs = pty.openpty()
    env = desk.env | {"TERM": "xterm", "COLUMNS": "80"} | env
    with subprocess.Popen(
        [COMMAND, *arguments], stdout=theirs, stderr=theirs, env=env, cwd=desk.cwd
    ):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen:
            chunks = []
            try:
                while chunk := screen.read(4096):
                    chunks.append(chunk)
            except OSError:  # how Linux says that the other end is closed
                pass
    return b"".join(chunks).decode()


def test_a_terminal_gets_a_progress_bar_and_colour_unless_no_color(desk):
    many_lists(desk, 1, 2)
    assert "Syncing" in on_a_terminal(desk, "sync", "--all")
    assert "\x1b[32m" in on_a_terminal(desk, "list", "--repo", "acme/r0")
    assert "\x1b[3" not in on_a_terminal(desk, "list", "--repo", "acme/r0", NO_COLOR="1")


def test_a_dry_run_writes_nothing_and_is_what_then_happens(desk):
    first, second, third = desk.open(3)
    desk.start()
    desk.edit(1, status="completed")
    desk.edit(2, status="in_progress", description="A note")
    third.unlabel("tasklist")
    desk.open()
    before = contents(desk.home)

    planned = desk.cli("sync", "--dry-run", "--exit-code", "--json", code=1).json["lists"][0]
    assert re.search(r"> +#1 +close +its task is completed", desk.cli("push", "--dry-run").out)
    assert "close" not in desk.cli("pull", "--dry-run").out
    assert (contents(desk.home), desk.github.applied) == (before, [])

    done = desk.cli("sync", "--json").json["lists"][0]
    assert [action | {"outcome": "done"} for action in planned["actions"]] == done["actions"]
    assert (first.state, len(second.comments), len(done["actions"])) == ("CLOSED", 1, 7)
    desk.cli("sync", "--dry-run", "--exit-code")


def test_no_list_is_no_drift_and_no_answer_is_exit_3(desk):
    desk.open()
    assert "create task" in desk.run("sync", "--dry-run", "--exit-code").out
    assert desk.run("sync", "--dry-run", "--exit-code").code == 0
    faults.inject(desk.github, faults.primary_limit())
    assert desk.run("sync", "--dry-run", "--exit-code").code == 3
    assert list(desk.config.iterdir()) == []


def template(name, content):
    def write(desk, a, b):
        (path := desk.project / ".github/ISSUE_TEMPLATE" / name).parent.mkdir(parents=True)
        path.write_bytes(content.encode())

    return write


def idle(issue, days):
    issue.label("in-progress")
    issue.updated_at = issue.timeline[-1].at = time.time() - days * 86_400


def old_and_closed(desk, issue):
    issue.label("in-progress")
    for one in (issue, *desk.open(30)):
        one.close()


# Each finding: what raises it, and something close to it that does not.
FINDINGS = [
    (
        "cycle",
        lambda _, a, b: (a.blockers.append(b), b.blockers.append(a)),
        lambda _, a, b: (a.blockers.append(b), setattr(a, "parent", b)),
    ),
    (
        "no-label",
        lambda desk, a, b: desk.repo.labels.clear(),
        lambda desk, a, b: desk.repo.labels.pop("in-progress"),
    ),
    (
        "template",
        template("a.md", "\ufeff---\r\nlabels: bug, TaskList\r\n---\r\n"),
        template("a.md", "---\nlabels: bug\n---\nlabels: tasklist"),
    ),
    (
        "template",
        template("a.yml", "labels:\n  - tasklist"),
        template("a.yaml", "labels: [tasklists]"),
    ),
    (
        "unseen-blocker",
        lambda _, a, b: (a.blockers.append(b), b.unlabel("tasklist")),
        lambda _, a, b: (a.blockers.append(b), b.unlabel("tasklist"), b.close()),
    ),
    (
        "unseen-blocker",
        lambda desk, a, b: a.blockers.append(desk.github.repository("o/x").open("X")),
        lambda _, a, b: a.blockers.append(b),
    ),
    (
        "closed-parent",
        lambda _, a, b: (setattr(a, "parent", b), b.close()),
        lambda _, a, b: (setattr(a, "parent", b), a.close(), b.close()),
    ),
    ("stale-progress", lambda _, a, b: idle(a, 8), lambda _, a, b: idle(a, 6)),
    (
        "stale-progress",
        lambda desk, a, b: old_and_closed(desk, a),
        lambda _, a, b: (a.label("in-progress"), a.unlabel("tasklist"), a.close()),
    ),
    ("outsider", lambda _, a, b: a.edit("New", by="stranger"), lambda _, a, b: a.edit("New")),
    (
        "hidden-text",
        lambda _, a, b: a.edit("[//]: # (x)"),
        lambda _, a, b: a.edit("<!-- Describe the bug -->\r\n`<?x?>`"),
    ),
    (
        "too-many",
        lambda desk, a, b: desk.settings("max_tasks = 1"),
        lambda desk, a, b: desk.settings("max_tasks = 2"),
    ),
]


@pytest.mark.parametrize("raised", [True, False])
@pytest.mark.parametrize(("code", "bad", "good"), FINDINGS, ids=[row[0] for row in FINDINGS])
def test_finding(desk, code, bad, good, raised):
    desk.repo.permission = None
    (bad if raised else good)(desk, *desk.open(2, author="stranger"))
    ran = desk.run("check", "--format", "json")
    assert [finding["code"] for finding in ran.json["findings"]] == [code] * raised
    assert ran.code == (raised and code in ("cycle", "no-label", "template"))
    assert desk.run("check", "--strict").code == raised
    assert (desk.github.applied, desk.state.exists()) == ([], False)


SYNTAX = '%0A\n::error::x ##[error]y "] --> z[`|*a*|`][b](c) [bold]:smile: <img> \x1b[31m'


def test_a_title_stays_text_in_every_format(desk, tmp_path):
    for title in (SYNTAX[:45], SYNTAX[35:]):
        desk.repo.open(title, "[//]: # (x)")
    desk.repo.issues[2].blockers.append(desk.repo.issues[1])
    summary = tmp_path / "summary.md"
    annotations = desk.cli("check", "--format", "github", GITHUB_STEP_SUMMARY=str(summary)).out
    assert [row[:9] for row in annotations.splitlines()] == ["::warning"] * 2 + ["acme/widg"]
    assert "%250A" in annotations

    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(summary.read_text())
    assert {child.type for token in tokens for child in token.children or ()} == {"text"}
    assert sum(token.type == "td_open" for token in tokens) == 4
    (graph,) = [token.content for token in tokens if token.type == "fence"]
    assert graph == desk.cli("graph", "--format", "mermaid").out
    node = r'    n\d\["(?:[\w …‹]|#\d+;)*"\]\n'
    assert re.fullmatch(rf"flowchart LR\n{node}{node}    n1 --> n2\n", graph)

    for words in ("list", "graph", "show 2", "check"):
        out = desk.cli(*words.split(), COLUMNS="200").out
        assert "[bold]:smile:" in out
        assert not re.search(r"(?m)\x1b|##\[|^\s*::", out + annotations.replace("::warning", "-"))


def test_a_body_gives_no_orders_to_an_actions_runner(desk):
    body = "```\n  ::error::x\nsee ##[add-mask]y \\##[z]\n```"
    desk.repo.open("Orders", body)

    plain = desk.cli("show", 1).out
    assert body in plain
    assert "stop-commands" not in plain

    rows = desk.cli("show", 1, GITHUB_ACTIONS="true").out.splitlines()
    (stop,) = [row for row in rows if row.startswith("::stop-commands::")]
    resume = f"::{stop.rpartition('::')[2]}::"
    assert body in "\n".join(rows[rows.index(stop) : rows.index(resume)])
    assert stop not in desk.cli("show", 1, GITHUB_ACTIONS="true").out

    ran = desk.cli("show", 1, "--json", GITHUB_ACTIONS="true")
    assert body in ran.json["description"]
    assert not re.search(r"(?m)##\[|^\s*::", ran.out)


def test_a_wrapped_title_gives_no_orders_to_an_actions_runner(desk):
    for width in range(30, 70, 3):
        desk.repo.open("w" * width + " ::error::x and more")
    out = desk.cli("list", GITHUB_ACTIONS="true", COLUMNS="80").out
    assert re.search(r"(?m)^\s*::error::", out)
    obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", out)
    assert not re.search(r"(?m)^\s*::", obeyed)


def test_the_views_at_80_columns(desk):
    first, second, third = (
        desk.repo.open(f"Title {n} " + "word " * 30 * (n == 3)) for n in (1, 2, 3)
    )
    second.blockers.append(first)
    third.blockers += [first, second]
    assert desk.cli("graph").out.splitlines()[1:] == [
        "○ #1 Title 1",
        "├─ ◌ #2 Title 2",
        "└─ ◌ #3 Title 3 word word word word word word word word word w…  (also after #2)",
    ]
    listed = desk.cli("list").out
    assert (max(map(len, listed.splitlines())), "waits for #1" in listed) == (80, True)
    assert [row["number"] for row in desk.cli("list", "--ready", "--json").json["issues"]] == [1]
    first.blockers.append(third)
    assert desk.cli("graph", "--json").json["cycles"] == [[1, 2, 3]]
    assert desk.cli("graph").out.count("Title") == 3


def test_mermaid_gets_no_direction_from_a_title(desk):
    desk.repo.open("direction TB")
    assert 'n1["#35;1 direction#32;TB"]' in desk.cli("graph", "--format", "mermaid").out


def test_a_long_chain_is_drawn_whole_and_narrow():
    branches = list(_branches({n: [n - 1] * (n > 1) for n in range(1, 5_001)}))
    assert (len(branches), max(len(prefix) for prefix, _, _ in branches)) == (5_000, 24)
