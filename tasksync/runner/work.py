"""One attempt in its worktree: `setup`, the agent, and `verify` until it passes."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from threading import Event

from tasksync.errors import Refused, TasksyncError, Unreachable
from tasksync.git import worktree
from tasksync.git.command import Git
from tasksync.git.tree import fingerprint
from tasksync.runner import prompt
from tasksync.runner.agent import AgentResult, ShellResult, run_agent, run_shell
from tasksync.runner.agent_list import AgentList, Said, environment
from tasksync.runner.model import Broken, Ended, sentence
from tasksync.runner.workplace import Workplace
from tasksync.text import incoming, outgoing

CHECKS = 3  # in one attempt, so a failure goes back to the agent twice
_CANNOT_RUN = (126, 127)  # the shell's codes for a command that is not executable, or not found
_EDITS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
_MODES_THAT_EDIT = ("acceptEdits", "bypassPermissions")


class AgentWork:
    def __init__(
        self, place: Workplace, base: str, branch: str, stop: Event, step: Callable[[str], None]
    ) -> None:
        self._place, self._stop, self._step = place, stop, step
        self._deadline = time.monotonic() + place.settings.run.timeout
        self._session, self._resume, self._used_tools = str(uuid.uuid4()), False, False
        self.base, self.head, self.cost = base, base, 0.0
        self.tool = ""  # the last that the agent called
        self._refused: set[str] = set()  # tools
        self._edits_are_off = False
        # Not under .git or Claude Code's own folder, where it refuses to edit files.
        parent = os.path.realpath(tempfile.mkdtemp(prefix="tasksync-"))
        self.folder = f"{parent}/{place.binding.repo.name.rpartition('/')[2].lstrip('.')}"
        self.branch = worktree.add(place.git_dir, self.folder, branch, base)
        self._unchanged = self._tree()
        self._leftovers: dict[str, worktree.Change] = {}  # of `setup` and `verify`

    def set_up(self, *, is_issues_own: bool) -> None:
        """On the default branch, a failure would use up the attempts of every issue in turn."""
        if not (command := self._place.settings.run.setup):
            return
        result = self._shell("setup", command)
        if not result.passed and is_issues_own:
            raise Ended("failed", f"`setup` failed with exit code {result.code}", result.tail)
        if not result.passed:
            raise Broken(
                f"`setup` failed with exit code {result.code} in a fresh worktree. Mend it, or "
                "change `setup` under [run].",
                result.tail,
            )

    def do(
        self,
        number: int,
        words: str,
        agent: AgentList,
        args: Sequence[str],
        message: str,
        default: str,
    ) -> Said:
        """Returns once the work has passed, or the agent has said why there is none.

        `default` is the tip of the default branch.
        """
        verify = self._place.settings.verify
        compared = False
        for _ in range(CHECKS):
            result = self._talk(words, agent, args)
            if self._edits_are_off and not self._stop.is_set() and not self.commit(message):
                raise Refused(f"The agent changed nothing{self._refusals()}.")
            if (said := agent.said()).question or said.outcome:
                return said
            self._judge(result, said)
            if not self.commit(message):
                raise NoChange(
                    "failed", f"the agent changed nothing{self._refusals()}", result.last_words
                )
            if not verify or (check := self._shell("verify", verify)).passed:
                return said
            if check.code in _CANNOT_RUN and not compared:
                self._require_check_to_run(default, check.code)
                compared = True
            words = prompt.check_failed(number, verify, check.code, check.tail)
        shown = outgoing.command_line(verify.split())
        words = f"`{shown}` still failed after {CHECKS} tries{self._refusals()}"
        raise Ended("failed", words, check.tail)

    def commit(self, message: str) -> bool:
        """False if there is no work. A merge of the default branch alone counts as work."""
        self.head = worktree.commit_all(self.folder, message, self.base, self._leftovers)
        git = Git(self.folder)
        merged = git.text("rev-list", "-1", "--merges", f"{self.base}..{self.head}")
        return bool(merged) or git.text("rev-parse", "HEAD^{tree}") != self._unchanged

    def commits(self) -> list[str]:
        return Git(self.folder).text("rev-list", "--reverse", f"{self.base}..{self.head}").split()

    def remove(self, *, keep_branch: bool) -> None:
        if keep_branch:  # the agent may have left it for another
            Git(self.folder).read("update-ref", f"refs/heads/{self.branch}", self.head)
        worktree.remove(self._place.git_dir, self.folder, "" if keep_branch else self.branch)
        shutil.rmtree(os.path.dirname(self.folder), ignore_errors=True)

    def _require_check_to_run(self, default: str, code: int) -> None:
        """A fresh worktree tells a mistyped `verify` from one that the agent broke."""
        fresh = AgentWork(self._place, default, f"{self.branch}-check", self._stop, self._step)
        fresh._deadline = self._deadline
        try:
            fresh.set_up(is_issues_own=False)
            check = fresh._shell("verify", self._place.settings.verify)
        finally:
            fresh.remove(keep_branch=False)
        if check.code == code:
            raise Broken(
                f"`verify` cannot run: it exits with code {code} on the default branch too. "
                "Correct `verify`, or install what it needs with `setup` under [run].",
                check.tail,
            )

    def _refusals(self) -> str:
        """The end of a sentence about a failure."""
        if not self._refused:
            return ""
        remedy = (
            "To allow edits, run `tasksync run -- --permission-mode acceptEdits`"
            if self._edits_are_off
            else "Allow what the work needs in its settings, or with `--allowedTools` after `--`"
        )
        return f", and Claude Code refused {', '.join(sorted(self._refused))}. {remedy}"

    def _talk(self, words: str, agent: AgentList, args: Sequence[str]) -> AgentResult:
        self._step("work")
        result = run_agent(
            words,
            cwd=self.folder,
            env=agent.environment(),
            session_id=self._session,
            resume=self._resume,
            args=[*agent.arguments(), *args],
            timeout=self._deadline - time.monotonic(),
            stop=self._stop,
            progress=self._saw,
        )
        self._resume, self.cost, self.tool = True, max(self.cost, result.cost), ""
        self._refused.update(result.refused)
        # Where edits are allowed, a refusal is about one file, and other issues can go on.
        if result.mode not in _MODES_THAT_EDIT and _EDITS & self._refused:
            self._edits_are_off = True
        return result

    def _saw(self, tool: str) -> None:
        self.tool, self._used_tools = tool, True

    def _judge(self, result: AgentResult, said: Said) -> None:
        if result.api_failing and result.ended != "stopped":
            raise Unreachable(
                f"Claude Code could not use the model's API: {_last(result.last_words)} Check the "
                "network, the key and its limits, then run `tasksync run` again."
            )
        self._go_on(result.ended)
        if said.completed:
            return
        if result.ended == "crashed" and not self._used_tools:
            raise TasksyncError(
                f"Claude Code did not start: {_last(result.last_words)} Check the arguments after "
                "`--`, and that `claude -p hello` works."
            )
        how = "" if result.ended == "completed" else f" ({result.ended.replace('_', ' ')})"
        words = f"the agent ended{how} without completing its task{self._refusals()}"
        raise Ended("failed", words, result.last_words)

    def _shell(self, step: str, command: str) -> ShellResult:
        self._step(step)
        seconds = self._deadline - time.monotonic()
        result = run_shell(
            command, cwd=self.folder, env=environment(), timeout=seconds, stop=self._stop
        )
        self._note_leftovers()
        self._go_on(result.ended)
        return result

    def _note_leftovers(self) -> None:
        """The agent's work is committed before a command runs, so the rest is the command's."""
        own = worktree.changes(self.folder, self.base, self.head)
        now = worktree.changes(self.folder, self.base, self._tree() or self.head)
        self._leftovers |= {path: one for path, one in now.items() if path not in own}

    def _go_on(self, ended: str) -> None:
        if ended == "stopped":
            raise Ended("stopped", "it was interrupted")
        if ended == "timeout":
            raise Ended(
                "failed", f"it ran into the timeout of {self._place.settings.run.timeout} s"
            )

    def _tree(self) -> str:
        tree = fingerprint(self.folder)
        return tree.id if tree else ""


class NoChange(Ended):
    """The agent completed its task and left the files as they were."""


def _last(output: str) -> str:
    words = incoming.line(outgoing.redact(output, outgoing.tokens_in_environment())[-300:])
    return sentence(words or "no reason was given")
