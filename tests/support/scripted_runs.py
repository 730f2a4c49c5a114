"""A small project with real unit tests, and runs in which each turn of `claude` has a script."""

import json
import re
import shlex
import subprocess
import tempfile
import threading

from tests.support.machines import Machines

PROJECT = {
    ".gitignore": "__pycache__/\n",
    ".tasksync.toml": 'verify = "make test"\n',
    "Makefile": "test:\n\tpython3 -S -m unittest discover -s tests\n",
    "paging.py": """\
def page_count(items, per_page):
    return items // per_page


def page_of(index, per_page):
    return index // per_page + 1
""",
    "tests/test_paging.py": """\
import unittest

from paging import page_count, page_of


class Paging(unittest.TestCase):
    def test_page_of(self):
        self.assertEqual(page_of(10, 10), 2)

    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)
""",
}
TITLE = "The last page of a list is missing"
BUG = "With 21 widgets and 10 to a page, there are two pages, and the last widget is on neither."
FIX = "sed -i 's|return items // per_page|return (items + per_page - 1) // per_page|' paging.py"

# It takes the next turn of the agent, or of the reviewer. A turn with no script fails.
_CLAUDE = r"""#!/bin/sh
case "$*" in
  *--json-schema*) WHO=reviewer ;;
  *) LIST="$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID"
     WHO=$(ls "$LIST" | sed -n 's/\.json$//p' | sort -n | head -1) ;;
esac
echo >> "$SHARED/turns-$WHO"
TURN="$SHARED/$WHO-$(wc -l < "$SHARED/turns-$WHO")"
cat > "$TURN.prompt"
sh -e "$TURN.sh" >&2 || exit 1
[ "$WHO" = reviewer ] || [ -e "$TURN.open" ] ||
  sed -i 's/"status": *"in_progress"/"status": "completed"/' "$LIST/$WHO.json"
cat "$TURN.result"
"""


def adding_test(name, claim):
    text = f"\n    def test_{name}(self):\n        self.assertEqual({claim})\n"
    return f"printf %s {shlex.quote(text)} >> tests/test_paging.py"


FIX_WITH_TEST = f"{FIX}; {adding_test('partial_page', 'page_count(21, 10), 3')}"


class ScriptedRuns(Machines):
    def __init__(self, folder, github, forker):
        super().__init__(folder, github, forker)
        (self.shared / "claude").write_text(_CLAUDE)
        for name, value in (("name", "Test"), ("email", "test@example.invalid")):
            self.first.git("config", f"user.{name}", value)
        self.add_files(PROJECT)
        self._meanwhile, self._one_at_a_time = {}, threading.Lock()
        github.intercept = self._intercept

    def add_files(self, files):
        for name, text in files.items():
            (self.first.project / name).parent.mkdir(exist_ok=True)
            (self.first.project / name).write_text(text)
        for words in ("add .", "commit -m Add", "push origin main"):
            self.first.git(*words.split())

    def open(self, title=TITLE, body=BUG, **fields):
        return self.repo.open(title, body, age=60, **fields)

    def turn(self, who, script="", says="Done.", *, finishes=True, meanwhile=None, **result):
        """Add a turn for the agent of an issue. `meanwhile` is what people do while it works."""
        name = f"{who}-{len(list(self.shared.glob(f'{who}-*.sh'))) + 1}"
        ending = {"type": "result", "terminal_reason": "completed", "total_cost_usd": 0.25}
        (self.shared / f"{name}.sh").write_text(script)
        (self.shared / f"{name}.result").write_text(json.dumps(ending | {"result": says} | result))
        if not finishes:
            (self.shared / f"{name}.open").touch()
        if meanwhile:
            self._meanwhile[f"{name}.prompt"] = meanwhile

    def verdict(self, *findings):
        self.turn("reviewer", structured_output={"approve": not findings, "findings": findings})

    def prompts(self, who):
        count = self.read(f"turns-{who}").count("\n")
        return [self.read(f"{who}-{turn + 1}.prompt") for turn in range(count)]

    def pull(self, number):
        """The issue's newest pull request."""
        return [pr for pr in self.prs() if re.match(rf"tasksync/{number}\b", pr.head)][-1]

    def push(self, branch, script, option=""):
        """A person's commit. Returns its id."""
        folder = tempfile.mkdtemp(dir=self.shared)
        self.first.git("clone", "-q", "-b", branch, self.bare, folder)
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        for words in ("add .", "commit -m Theirs", f"push {option}"):
            self.first.git(*words.split(), cwd=folder)
        return self.git("rev-parse", branch)

    def _intercept(self, _, execute):
        """A job's first request after a turn comes before it delivers anything."""
        with self._one_at_a_time:
            for name in [name for name in self._meanwhile if self.read(name)]:
                self._meanwhile.pop(name)()
        return execute()
