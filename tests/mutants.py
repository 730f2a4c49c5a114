"""Plant each fault in a copy of the package, and see that the test that it names catches it.

`python -m tests.mutants WORD...` plants only those that have one of the words in their name.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.desk import ROOT

PROMISES = "tests/sync/test_promises.py::test_the_promises_hold_through_random_moves_and_faults"
GIT_LIFE = "tests/proof/test_git_life.py"
STORY = "tests/runner/test_promises.py::test_"
RUNS = f"{STORY}the_promises_hold_through_random_moves_and_faults"
LEAVES = "tests/runner/test_what_leaves.py::test_no_planted_secret_reaches_github_or_the_remote"


class Mutant(NamedTuple):
    name: str
    file: str  # under tasksync/
    old: str
    new: str
    catcher: str = PROMISES  # a test that fails with `Broken`

    def planted(self):
        text = (ROOT / "tasksync" / self.file).read_text()
        if (count := text.count(self.old)) != 1:
            raise LookupError(
                f"tasksync/{self.file} has {self.old!r} {count} times, and must have it once. "
                f"Update {self.name!r} in tests/mutants.py."
            )
        return text.replace(self.old, self.new)


MUTANTS = [
    Mutant(
        "a close ignores a reopening",
        "plan/item.py",
        "if completion.reopened != issue.reopened:",
        "if False:",
    ),
    Mutant(
        "a completion is dropped and nobody is told",
        "plan/change.py",
        'lines.append(Line(f"gone-{progress.completion.name}", words, number, for_user=True))',
        "pass",
    ),
    Mutant(
        "a close goes out without a read in the same run",
        "sync/lookups.py",
        # Both reads must go, because `confirm` would make up for the first.
        "- self._request.just_read, open_prs=bool(closing))\n        fetcher.confirm(ours,",
        "- (unread := {entry.issue for entry in entries if entry.kind == 'completed'}))\n"
        "        fetcher.confirm(ours - unread,",
    ),
    Mutant(
        "an open pull request does not hold a close",
        "plan/holds.py",
        'waits = given.settings.close != "always" and item.issue.open_pulls',
        "waits = False",
    ),
    Mutant(
        "a new issue is never admitted",
        "plan/order.py",
        "sorted([*sure, *(number for number in winners if items[number].task is None)])",
        "sorted([*sure, *(() if given.local.snapshot.records else winners)])",
    ),
    Mutant(
        "the progress label is put back after a person removed it",
        "plan/outbox.py",
        "elif _was_taken_off_since(entry, item, given):",
        "elif False:",
    ),
    Mutant(
        "an older read wins over a later one",
        "github/merge.py",
        "return not read.at < other_at <= now",
        "return True",
    ),
    Mutant(
        "two runs write to one issue at once",
        "sync/lookups.py",
        "ours = self._take_turns(new)",
        "ours = new",
    ),
    Mutant(
        "a linter's pass hides the tests' failure",
        "proof/checks.py",
        "[one for one in failures if one.tool != check.tool]",
        "[]",
    ),
    Mutant(
        "work counts as landed once it is pushed",
        "sync/delivery.py",
        "verdict = landing.has_landed(work, *base, merged)",
        "verdict = landing.is_pushed(work, *base)",
    ),
    Mutant(
        "a closing keyword counts only once GitHub has linked it",
        "plan/prs.py",
        "found[number].append(pr.url)",
        "pass",
    ),
    Mutant(
        "an open sub-issue does not hold its parent",
        "plan/holds.py",
        "names = [link.name for link in item.issue.children]",
        "names = []",
    ),
    Mutant(
        "a passer-by's comment answers a question",
        "github/intake.py",
        "elif found.by and one.by_maintainer and not one.markers:",
        "elif found.by and not one.markers:",
    ),
    Mutant(
        "unknown counts as yes",
        "proof/verdict.py",
        'Verdict("unknown", because)',
        'Verdict("yes", because)',
        GIT_LIFE,
    ),
    Mutant(
        "the progress label goes before the close",
        "plan/outbox.py",
        '(item.status == "pending" or not item.issue.open)',
        '(item.status != "in_progress" or not item.issue.open)',
    ),
    Mutant(
        "the progress label is taken off while another session works on the issue",
        "plan/outbox.py",
        "in_use = item.issue.open and item.number in given.peers.working",
        "in_use = False",
    ),
    Mutant(
        "run: a lease holds nobody off",
        "runner/lease.py",
        "return bool(self.holder) and now < self.expires",
        "return False",
        f"{STORY}a_second_run_leaves_an_issue_with_an_agent_alone",
    ),
    Mutant(
        "run: the check sees the ignored files that the agent left",
        "runner/workspace/check.py",
        "with clone.without_litter() as litter:",
        "is_stale = False\n        with __import__('contextlib').nullcontext(()) as litter:",
        f"{STORY}work_that_needs_an_ignored_file_is_not_delivered",
    ),
    Mutant(
        "run: work that an outage kept from being delivered is not gone on from",
        "runner/endings.py",
        '"outage": _NOBODY,',
        '"outage": _NOBODY._replace(goes_on=False),',
        f"{STORY}checked_work_outlasts_an_outage_of_github",
    ),
    Mutant(
        "run: saved work goes to a branch among the user's own",
        "runner/saved.py",
        'f"{commit}:refs/heads/{branch}"',
        'f"+{commit}:refs/heads/saved"',
        RUNS,
    ),
    Mutant(
        "run: an answer is posted without a look for the first",
        "sync/lookups.py",
        "self._posted[number] |= self._fetcher.reader.markers_on_pr(pull)",
        "pass",
        f"{STORY}a_reviewers_question_is_answered_once_although_the_reply_was_lost",
    ),
    Mutant(
        "run: work that the remote refuses gets no local branch",
        "runner/saved.py",
        "        if state.work:\n            state = state._replace(branch=",
        "        if False:\n            state = state._replace(branch=",
        f"{STORY}work_that_is_in_no_pull_request_outlasts_its_clone",
    ),
    Mutant(
        "screen: a comment goes round it",
        "github/client.py",
        'if name.startswith(("title", "body"))',
        'if name.startswith("title")',
        LEAVES,
    ),
    Mutant(
        "screen: the state of saved work goes round it",
        "runner/saved.py",
        "screen.screened_record([*map(encode, map(_for_others, states))], _IDS)",
        "[*map(encode, map(_for_others, states))]",
        LEAVES,
    ),
]


def broken_promise(mutant):
    """What its catcher says is broken, or None. A mutant that merely crashes proves nothing."""
    with tempfile.TemporaryDirectory() as folder:
        copy, unwanted = Path(folder), shutil.ignore_patterns("node_modules", "__pycache__")
        for package in ("tasksync", "tests"):
            shutil.copytree(ROOT / package, copy / package, ignore=unwanted)
        (copy / "tasksync" / mutant.file).write_text(mutant.planted())
        ran = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", "--color=no", mutant.catcher],
            cwd=copy,  # which `-m` puts ahead of the installed package
            env={"PATH": os.defpath, "HOME": folder, "RUN_MACHINE_SEEDS": "30"},
            capture_output=True,
            text=True,
        )
    found = re.search(r"(?m)^E .*\.Broken: (.*)", ran.stdout)
    if ran.returncode and not found:
        print(ran.stdout, ran.stderr, file=sys.stderr)
    return found and found[1]


def main(words):
    for mutant in MUTANTS:
        mutant.planted()  # a stale row fails at once
    chosen = [mutant for mutant in MUTANTS if any(word in mutant.name for word in words or [""])]
    if not chosen:
        sys.exit("No mutant has such a word in its name. They are listed in tests/mutants.py.")
    missed = False
    for mutant in chosen:
        broken = broken_promise(mutant)
        print(
            f"caught  {mutant.name}: {broken}" if broken else f"missed  {mutant.name}", flush=True
        )
        missed |= not broken
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
