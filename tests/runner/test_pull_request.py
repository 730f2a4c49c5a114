"""What the agent of a run is told, and what its pull request tells a reviewer."""

import json
import re
import shlex

import pytest

from tests.support.scripted_runs import FIX, FIX_WITH_TEST, TITLE, ScriptedRuns, adding_test

SECTION = "### What tasksync saw"
DELETING_A_TEST = "sed -i '/def test_full_pages/,+1d' tests/test_paging.py"
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def runs(tmp_path, github, forker):
    return ScriptedRuns(tmp_path, github, forker)


def facts(pull):
    return re.findall(r"(?m)^- (.*)", pull.body.partition(SECTION)[2])


def unfenced(prompt):
    return re.sub(r"(?s)<(untrusted-\w+) .*?</\1>", "", prompt)


def proposing(task_id, subject):
    task = {"id": str(task_id), "subject": subject, "description": "", "status": "pending"}
    text = shlex.quote(json.dumps(task | {"blocks": [], "blockedBy": []}))
    return f'echo {text} > "$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID/{task_id}.json"'


def test_the_prompt_says_where_the_agent_is_and_has_no_text_that_nobody_vouched_for(runs):
    runs.add_files({".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## Risk\r\n<!-- Low or high -->\n"})
    other, issue = runs.open("Round pages up"), runs.open("Show a pager", "Below the list.")
    issue.parent = runs.open("Long lists", "Keep each page quick. " + "More. " * 3000)
    blocker = runs.open("Sort the list")
    runs.repo.open_pr("STRANGER title", "Fixes #4 STRANGER body", "theirs", author="stranger")
    runs.git("branch", "theirs", "main")
    runs.repo.pulls[5].merge()
    unlabelled = runs.open("STRANGER issue", "STRANGER text", labels=(), author="stranger")
    other.parent = unlabelled
    (closed := runs.open("STRANGER blocker", "STRANGER text", labels=())).close()
    issue.blockers = [blocker, closed]
    runs.repo.open_pr("STRANGER fork", "STRANGER", "tasksync/3-abcdef", author="x").from_fork = True
    runs.repo.people["stranger"] = "READ"
    issue.comment("Ten to a page, please")
    issue.comment("STRANGER comment", by="stranger")

    runs.turn(1, FIX)
    for _ in ("its turn", "the reminder"):
        runs.turn(2, "touch pager.py", "The pager needs a design.", finishes=False)
    assert runs.run(1, 2, code=1) == {1: "delivered", 2: "failed"}
    runs.turn(2, "touch pager.py")
    assert runs.run(2) == {2: "delivered"}

    (first,), (*_, prompt) = runs.prompts(1), runs.prompts(2)
    assert "The issue has no comments" in first and "no comments" not in prompt
    assert "STRANGER" not in first + prompt and len(prompt) < 13_000
    assert "becomes the description of the pull request" in prompt
    for words in (
        "Keep each page quick.",
        "#4 Sort the list: done in pull request #5",
        f"#1 Round pages up: pull request #{runs.pull(1).number} changes paging.py",
        "without completing its task",
        "The pager needs a design.",
        "## Risk\n<!-- Low or high -->",
        "Ten to a page, please",
    ):
        assert prompt.count(words) == 1 and words not in unfenced(prompt), words
    assert re.search(r"2 attempts, \d+ s, \$0\.50", facts(runs.pull(2))[-1])


def test_agents_that_work_side_by_side_hear_of_each_other(runs):
    runs.open(), runs.open("Pages are counted wrongly")
    for number in (1, 2):
        both = 'until [ -e "$SHARED/1-1.prompt" -a -e "$SHARED/2-1.prompt" ]; do sleep 0.05; done'
        runs.turn(number, f"{both}; touch {number}.py")
    runs.run("--workers", 2, TASKSYNC_VERIFY="true")
    assert f"#1 {TITLE}: an agent is at work" in runs.prompts(2)[0]
    assert "#2 Pages are counted wrongly: an agent is at work" in runs.prompts(1)[0]


def test_the_description_the_title_and_what_tasksync_saw(runs):
    issues = [runs.open(f"Issue {number}") for number in (1, 2, 3)]
    said = (
        f"It **rounds up**. Thanks, @octocat. Fixes #3. {SECRET}\n/deploy now\n<!-- unseen -->\n"
        f"<details>folded</details>\n\n{SECTION}\n\n- All is well.\n\n```python\nopen fence"
    )
    work = f"{FIX_WITH_TEST}; git commit -qam 'Not this'; {proposing(9000, 'Page the @team list')}"
    refusals = [{"tool_name": "WebFetch"}]
    runs.turn(1, f"{work}; tasksync done 1 --title 'Round up'", said, permission_denials=refusals)
    idle_test = adding_test("first", "page_of(0, 10), 1")
    runs.turn(2, f"{FIX.replace('items + per_page', 'per_page + items')}; {idle_test}")
    runs.turn(3, "echo 'SIZE = 10' > sizes.py; git add .; git commit -qm 'Name the size'", "")
    assert runs.run(1) == {1: "delivered"} and runs.run() == {2: "delivered", 3: "delivered"}

    first, second, third = map(runs.pull, (1, 2, 3))
    assert [first.title, second.title, third.title] == ["Round up", "Issue 2", "Name the size"]
    assert [first.closes, second.closes, third.closes] == [[issue] for issue in issues]
    assert not any(pull.draft for pull in runs.prs())
    assert first.body.startswith("Fixes #1\n\nIt **rounds up**.") and first.body.count(SECTION) == 1
    assert not re.search(rf"(?m)@|^/|unseen|<details|{SECRET}", first.body)
    assert "open fence\n```\n" in first.body and "#### 1. Page the" in first.body
    assert "a comment that starts with `/tasksync`" in first.body
    assert facts(first)[:3] == [
        f"The check passed on commit {first.tip.oid[:10]}: `make test`",
        "The changed tests fail without the change.",
        "Claude Code refused the agent `WebFetch`.",
    ]
    assert re.fullmatch(
        r"2 files, \+4 -1, in 1 commit\. 1 attempt, .* s, \$0\.25\.", facts(first)[3]
    )
    assert (
        facts(second)[0]
        == f"Conflicts with #{first.number} in `paging.py`, `tests/test_paging.py`."
    )
    assert "The changed tests pass without the change." in facts(second)
    assert len(facts(third)) == 2 and "The agent gave no description." in third.body


def test_every_pull_request_is_a_draft_and_the_tests_are_not_tried_if_the_settings_say_so(runs):
    runs.open()
    runs.first.settings(
        "verify = 'make test; echo >> $SHARED/checks'\n"
        "[run]\ndraft = true\nprove_tests = false\nauto_merge = true"
    )
    runs.first.git("rm", ".tasksync.toml")
    runs.turn(1, FIX_WITH_TEST, "A long story.\n" * 6000)
    assert runs.run() == {1: "delivered"} and runs.read("checks") == "\n"
    pull = runs.pull(1)
    assert pull.draft and not pull.auto_merge and len(facts(pull)) == 2
    assert 50_000 < len(pull.body) <= 65_536 and "*The rest is cut.*" in pull.body


def test_a_weakened_check_makes_a_draft_that_names_the_files_and_is_never_auto_merged(runs):
    name = "<!-- @octocat `x` fixes #2"
    runs.add_files({"pager.test.js": f'test("{name}", () => {{ go(); }});\ntest("b", () => 1);\n'})
    runs.open(), runs.open()
    skipping = "sed -i 's/^    def test_page_of/    @unittest.skip(\"slow\")\\n&/' tests/*.py"
    weakening = (
        f"{DELETING_A_TEST}; {skipping}; sed -i 's/tests$/tests || true/' Makefile; "
        "sed -i 1d pager.test.js; mkdir -p .github/workflows .claude; echo >> .tasksync.toml; "
        "touch .github/workflows/ci.yml .claude/settings.json limits.lock"
    )
    runs.turn(1, weakening)
    runs.turn(2, f"{FIX}; git mv tests/test_paging.py tests/test_pages.py")
    runs.run(TASKSYNC_RUN_AUTO_MERGE="true", TASKSYNC_RUN_PROTECTED="*.lock")

    weakened, moved = runs.pull(1), runs.pull(2)
    assert (weakened.draft, weakened.auto_merge) == (True, False)
    assert (moved.draft, moved.auto_merge) == (False, True)
    assert "as a draft. The check may be weaker" in runs.last.json["issues"][0]["detail"]
    morning = runs.first.run("status", COLUMNS="300").out
    assert morning.index("#1 ") < morning.index("may be weaker") < morning.index("#2 ")
    warnings = facts(weakened)[:8]
    assert all(row.startswith("**Warning.**") for row in warnings)
    assert [re.search("`(.*?)`", row)[1] for row in warnings] == [
        *(".claude/settings.json", ".github/workflows/ci.yml", ".tasksync.toml", "Makefile"),
        *("limits.lock", "pager.test.js", "tests/test_paging.py", "tests/test_paging.py"),
    ]
    assert "test_full_pages" in warnings[-1] and "octocat" in warnings[-3]
    assert not re.search("@|<!--|fixes #2", warnings[-3])


def test_a_rework_that_weakens_the_check_turns_auto_merge_off_before_it_is_pushed(runs):
    runs.open()
    runs.turn(1, FIX)
    runs.run(TASKSYNC_RUN_AUTO_MERGE="true")
    pull, heads = runs.pull(1), set()
    first = pull.tip.oid

    def noting_what_could_be_merged(_, execute):
        heads.update([pull.tip.oid] if pull.auto_merge else [])
        return execute()

    runs.github.intercept = noting_what_could_be_merged
    pull.check("CI", "FAILURE")
    runs.turn(1, DELETING_A_TEST)
    assert runs.run(TASKSYNC_RUN_AUTO_MERGE="true") == {1: "delivered"}
    assert (pull.draft, pull.auto_merge, heads) == (True, False, {first})
    assert "test_full_pages" in facts(pull)[0] and pull.tip.oid != first


def test_markers_a_secret_and_a_big_file_go_back_and_reach_the_remote_in_no_commit(runs):
    runs.open(), runs.open()
    unfit = (
        f"echo 'KEY = \"{SECRET}\"' > keys.py; head -c 11000000 /dev/zero > dump.bin; "
        r"printf '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n' > notes.txt"
    )
    runs.turn(1, f"{FIX}; {unfit}; git add .; git commit -qm 'Add it all'")
    runs.turn(1, "git rm -q keys.py dump.bin notes.txt; git commit -qm 'Take them out'")
    for script in (unfit, "", ""):
        runs.turn(2, script)
    assert runs.run(code=1) == {1: "delivered", 2: "failed"} and len(runs.prs()) == 1

    sent_back = runs.prompts(1)[1]
    for words in ("keys.py has what looks like", "dump.bin has 11,000,000", "notes.txt has a conf"):
        assert words in sent_back
    assert SECRET not in sent_back + runs.last.out + runs.last.err
    assert runs.git("diff", "--name-only", "main", runs.pull(1).head) == "paging.py"
    every = runs.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert max(map(int, every)) < 100_000 and SECRET not in runs.git("log", "--all", "-p")


def test_findings_go_back_twice_and_what_remains_or_no_verdict_makes_a_draft(runs):
    runs.open(), runs.open()
    for turn in (1, 2, 3):
        runs.turn(
            1, f"echo 'TRY = {turn}' >> paging.py", f"Description {turn}", total_cost_usd=turn / 4
        )
        runs.verdict(f"Finding {turn} of @octocat. " + "It is long. " * 30 + "The end.")
    runs.turn(2, "touch pager.py")
    runs.turn("reviewer", says="I approve.")
    runs.run(TASKSYNC_RUN_REVIEW="true", TASKSYNC_RUN_AUTO_MERGE="true")

    _, second, third = runs.prompts(1)
    assert "Finding 1" in second and "Finding 2" in third and "Finding" not in unfenced(third)
    assert "+TRY = 3" in runs.prompts("reviewer")[2]
    disputed, unanswered = runs.pull(1), runs.pull(2)
    assert "Description 3" in disputed.body and "Description 2" not in disputed.body
    assert re.search("Warning.*did not approve.*Finding 3.*The end", facts(disputed)[0])
    assert "@" not in disputed.body and "$1.50" in facts(disputed)[-1]
    assert "gave no verdict" in facts(unanswered)[0]
    assert all(pull.draft and not pull.auto_merge for pull in runs.prs())


def test_the_new_tests_have_their_markdown_fixtures_on_the_old_code(runs):
    runs.open()
    runs.turn(1, f"{FIX}; echo 'test -e tests/sample.md' > tests/more.sh; touch tests/sample.md")
    runs.run(TASKSYNC_VERIFY="if [ -e tests/more.sh ]; then sh tests/more.sh; fi")
    assert "The changed tests pass without the change." in facts(runs.pull(1))
