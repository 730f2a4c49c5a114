"""Run the `console` blocks of a page of the manual, with the fake GitHub as GitHub."""

import re
import shlex
import subprocess

from tests.support.github.server import FakeGitHub
from tests.support.scripted_runs import FIX_WITH_TEST, ScriptedRuns

BLOCK = r"(?ms)^```console\n(.*?)^```$"
# The quotation below this line is a pull request as a reviewer sees it.
_PULL_REQUEST = r"(?m)^(<!-- pull request (\d+) -->\n)(?:>.*\n)*"
_FIRST_RUN = r"(?m)^```console\n\$ tasksync run\b"

_DESCRIPTION = """\
`page_count` rounded down, so a last page that was not full was never shown. It now rounds up.

An empty list still has 0 pages. Please check that this is what the pager expects."""


def replayed(page, desk, folder, forker):
    """The page with real output. From its first `tasksync run` on, it tells the story of a run."""
    at = found.start() if (found := re.search(_FIRST_RUN, page)) else len(page)
    before = Story(desk).replayed(page[:at])
    if not found:
        return before
    with FakeGitHub() as github:
        return before + RunStory(ScriptedRuns(folder, github, forker)).replayed(page[at:])


class Story:
    """Every page starts here: a checkout of acme/widgets, with three issues that lack the label."""

    def __init__(self, desk):
        self.desk, self.repo = desk, desk.repo
        self.repo.remote = desk.home / "widgets.git"
        desk.session = "93ddb559"
        desk.env |= {"GH_REPO": self.repo.name, "CLAUDE_CODE_SESSION_ID": desk.session}
        desk.env |= {"COLUMNS": "88", "TZ": "UTC"}
        self.repo.labels.clear()
        for name, value in (("name", "Test"), ("email", "test@example.invalid")):
            desk.git("config", f"user.{name}", value)
        (desk.project / "Makefile").write_text("test:\n\t@echo 14 passed\n")
        desk.git("init", "-q", "--bare", "-b", "main", self.repo.remote)
        desk.git("remote", "set-url", "origin", self.repo.remote)
        for words in ("add .", "commit -m Begin", "push -u origin main"):
            desk.git(*words.split())
        made = {"labels": (), "age": 60}
        parse = self.repo.open("Parse the config file", "Read `widgets.toml` at start.", **made)
        self.repo.open("Validate the settings", "Reject unknown keys.", **made).blockers = [parse]
        self.repo.open("Retry failed uploads", "Three tries, with a pause.", **made)

    def replayed(self, page):
        """The page with each command's real output."""
        return re.sub(BLOCK, lambda found: f"```console\n{self._block(found[1])}```", page)

    def _block(self, block):
        commands = re.findall(r"(?m)^\$ (.*)", block)
        return "".join(f"$ {command}\n{self._run(command)}" for command in commands)

    def _run(self, command):
        words = shlex.split(command, comments=True)
        if words[0] == "gh":
            output = self._gh(*words[1:])
        elif words[0] == "tasksync" and "|" not in words:
            ran = self.desk.run(*words[1:])
            # The progress lines of a run come in no fixed order, so a page shows its summary.
            output = ran.out if words[1] == "run" and not ran.code else ran.out + ran.err
        else:
            options = {"cwd": self.desk.cwd, "env": self.desk.env, "capture_output": True}
            output = subprocess.run(command, shell=True, check=True, text=True, **options).stdout
        output = output.replace(str(self.desk.home), "/home/dev")
        output = re.sub(r"/\S*/bin/tasksync", "/home/dev/.local/bin/tasksync", output)
        return "".join(f"{row.rstrip()}\n" for row in output.splitlines())

    def _gh(self, noun, verb, *words):
        """Just the gh commands that the manual uses, typed by a maintainer."""
        first = next(at for at, word in enumerate(words) if word.startswith("-"))
        numbers, rest = list(map(int, words[:first])), [*words[first:], "--end"]
        options = {word: rest[at + 1] for at, word in enumerate(rest[:-1]) if word.startswith("--")}
        if (noun, verb) == ("issue", "edit"):
            for number in numbers:
                self.repo.issues[number].unlabel(options.get("--remove-label"))
                for name in filter(None, options.get("--add-label", "").split(",")):
                    self.repo.issues[number].label(name)
            return "".join(f"https://github.com/{self.repo.name}/issues/{n}\n" for n in numbers)
        if (noun, verb) == ("issue", "view"):
            issue = self.repo.issues[numbers[0]]
            return issue.state if options["--jq"] == ".state" else issue.comments[-1]
        if (noun, verb) == ("pr", "create"):
            pr = self.repo.open_pr(options["--title"], options["--body"], options["--head"])
            return f"https://github.com/{self.repo.name}/pull/{pr.number}"
        if (noun, verb) == ("issue", "comment"):
            self.repo.issues[numbers[0]].comment(options["--body"])
        elif (noun, verb) == ("pr", "review"):
            self.repo.pulls[numbers[0]].review("CHANGES_REQUESTED", "maintainer", options["--body"])
        else:
            assert (noun, verb) == ("pr", "merge")
            self.repo.pulls[numbers[0]].merge("squash")
        return ""


class RunStory(Story):
    """A project with a bug (#1), and an issue that leaves a decision open (#2)."""

    def __init__(self, runs):
        self.desk, self.repo = runs.first, runs.repo
        self.desk.env |= {"COLUMNS": "100", "TZ": "UTC", "TASKSYNC_RUN_REVIEW": "true"}
        runs.open()
        work = f"{FIX_WITH_TEST}; git commit -qam 'Count a last page that is not full'"
        runs.turn(1, work, _DESCRIPTION, total_cost_usd=0.31)
        approval = {"approve": True, "findings": []}
        runs.turn("reviewer", structured_output=approval, total_cost_usd=0.07)
        runs.open("Limit the page size", "A huge `per_page` makes the list slow.")
        question = "tasksync ask 2 'Should a page size over the limit be an error, or be lowered?'"
        # The first job is still delivering, and the summary is in the order in which they end.
        waiting = 'until [ $(ls -d "$TMPDIR"/*/widgets | wc -l) = 1 ]; do sleep 0.05; done'
        runs.turn(2, f"{waiting}; {question}", finishes=False, total_cost_usd=0.09)

    def replayed(self, page):
        return re.sub(_PULL_REQUEST, self._quoted, super().replayed(page))

    def _quoted(self, found):
        pull = self.repo.pulls[int(found[2])]
        shown = re.sub(r"(?m)^<!--.*-->\n?", "", f"**{pull.title}**\n\n{pull.body}")
        return found[1] + "".join(f"> {row}".rstrip() + "\n" for row in shown.splitlines())


def steady(text):
    """The text without what differs from run to run: times, hashes and GitHub's ids."""
    text = re.sub(r"\d{4}-\d\d-\d\d|\d?\d:\d\d(:\d\d)?|(\d+ min )?\d+ s\b", "TIME", text)
    return re.sub(r"\b[0-9a-f]{7,}\b|\b(E|PRR)_\d+", "ID", text)
