"""The guards' one session: gather the facts, run the pure guards, and save what they remember."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.store import Store, has_store, task_tools_on
from tasksync.claude.task import Task
from tasksync.guards import progress_file, stop_rules, tally
from tasksync.guards.facts import Facts, named
from tasksync.guards.scope import Scope
from tasksync.guards.stop_rules import Memory
from tasksync.guards.summary import Agent, TranscriptSummary, advance, after_notification, has_said
from tasksync.proof.verdict import Verdict
from tasksync.settings import Settings

_LAG = 0.6  # Claude Code flushes the transcript about ten times a second


class Stopping(NamedTuple):
    """What a Stop event says of the moment."""

    last_message: str = ""
    continuing: bool = False  # an earlier block is why the model ran
    agents: Mapping[str, str] = {}  # descriptions, by id
    pending: bool = False  # a background shell or a wake-up


class Evidence(NamedTuple):
    """What the judge says."""

    verdicts: Mapping[str, Verdict] = {}  # whether each completion was checked, by task id
    tree_passed: bool = False  # a check has passed on the working tree as it is now

    def objection(self, task: Task) -> str:
        """Why the task's issue stays open however often the model stops, or ""."""
        if (verdict := self.verdicts.get(task.id)) is None or verdict.answer != "no":
            return ""
        from tasksync.proof.checks import UNCHECKED

        return "" if verdict == UNCHECKED else verdict.because


class Ruling(NamedTuple):
    block: str = ""
    notices: tuple[str, ...] = ()
    unverified: frozenset[int] = frozenset()  # issues that must not be closed at this Stop


class Watch(NamedTuple):
    session_id: str
    list_id: str
    transcript: str
    root: str
    settings: Settings
    planning: bool = False
    evidence: Evidence = Evidence()

    def at_prompt(self, prompt: str) -> str:
        from tasksync.guards.prompt_rules import sweep

        with self._remembering() as (memory, summary):
            summary = after_notification(summary, prompt)
            if self._follow_up(memory, summary).demanded_at is not None:
                tally.count(self.session_id, "ignored")
            facts = self._facts(summary, tuple(summary.agents.values()))
            text, after = sweep(facts, memory, prompt, planning=self.planning)
            self._save(after, summary)
        if after.demanded_at is not None:
            tally.count(self.session_id, "demand")
        return text

    def at_edit(self, path: str) -> str:
        from tasksync.guards.prompt_rules import untracked

        if self.planning or not self._scope().counts_edit(path):
            return ""
        with self._remembering() as (memory, summary):
            text, memory = untracked(self._facts(summary, ()), memory, path)
            self._save(memory, summary)
        return text

    def at_stop(
        self,
        stop: Stopping,
        closing: Mapping[int, Task],
        weigh: Callable[[TranscriptSummary], Evidence],
    ) -> Ruling:
        """`closing` has the tasks whose completion is about to close an issue."""
        with self._remembering() as (memory, summary):
            facts = self._at_stop(summary, stop, closing, memory)
            deadline = time.monotonic() + _LAG
            while self._lags(facts, stop, closing, memory) and time.monotonic() < deadline:
                time.sleep(0.05)
                summary = advance(summary, self.transcript, self._scope())
                facts = self._at_stop(summary, stop, closing, memory)
            informed = self._replace(evidence=weigh(summary))
            if informed != self:
                facts = informed._at_stop(summary, stop, closing, memory)
            ruling, memory = informed._rule(facts, stop, closing, self._follow_up(memory, summary))
            # If this fails nothing is blocked, since nothing would end the blocks.
            self._save(memory, summary._replace(agents=self._running(summary, stop)))
        if facts.progress_at:
            with suppress(OSError):
                progress_file.index(facts.progress_file)
        return ruling

    def memory(self) -> Memory:
        return files.load(f"{paths.session_dir(self.session_id)}/memory.json", Memory) or Memory()

    def _rule(
        self, facts: Facts, stop: Stopping, closing: Mapping[int, Task], memory: Memory
    ) -> tuple[Ruling, Memory]:
        enforce = self.settings.discipline == "enforce"
        verdict = None if stop.continuing or self.planning else stop_rules.admissible(facts, memory)
        hands_over = verdict is not None and self._is_waiting(stop)
        block, notices = "", []
        if verdict and not hands_over:
            memory = memory._replace(blocks=memory.blocks + 1, causes=(*memory.causes, verdict.key))
            if enforce:
                block = verdict.reason
                tally.count(self.session_id, verdict.cause)
            else:
                memory, notices = memory._replace(nudge=verdict.reason), [verdict.finding]
        # The user hears of it now, and a Stop that ends the work may still block for it.
        is_put_off = verdict is not None and verdict.cause == "evidence" and hands_over
        told = f"told {verdict and verdict.key}"
        if verdict and is_put_off and not stop.agents and told not in memory.causes:
            memory, notices = memory._replace(causes=(*memory.causes, told)), [verdict.finding]

        new = [task.id for task in facts.unproven]
        still = [t for t in self._unproven(facts, closing) if t.id not in (*new, *memory.warned)]
        still = [task for task in still if not self.evidence.objection(task)]
        if still and enforce:
            closes = any(task in closing.values() for task in still)
            fate = " That no longer holds its issue open." if closes else ""
            notices.append(f"Completed with no passing check: {named(still, 5)}.{fate}")
        for _ in still:
            tally.count(self.session_id, "unproven")
        unverified = frozenset(
            number for number, task in closing.items() if enforce and task.id in new
        )
        soon = [closing[n] for n in sorted(unverified) if not self.evidence.objection(closing[n])]
        if soon and not (block or is_put_off):
            waiting = named(soon, 5)
            notices.append(f"No check has passed since {waiting}, so it closes at the next stop.")
        warned = (*memory.warned, *(task.id for task in still))
        deferred = memory.deferred if is_put_off else (*memory.deferred, *new)
        memory = memory._replace(deferred=deferred, warned=warned)
        return Ruling(block, tuple(notices), unverified), memory

    def _is_waiting(self, stop: Stopping) -> bool:
        """With `dispatch`, the user wants more agents started while some are running."""
        awaits_agents = bool(stop.agents) and not self.settings.guards.dispatch
        return awaits_agents or stop_rules.hands_over(stop.last_message)

    def _lags(
        self, facts: Facts, stop: Stopping, closing: Mapping[int, Task], memory: Memory
    ) -> bool:
        """Whether something hangs on the transcript's last rows, and they are not there yet."""
        if not stop.last_message or has_said(facts.summary, stop.last_message):
            return False
        verdict = not stop.continuing and stop_rules.admissible(facts, memory)
        return bool(closing or verdict or facts.summary.unproven)

    def _at_stop(
        self,
        summary: TranscriptSummary,
        stop: Stopping,
        closing: Mapping[int, Task],
        memory: Memory,
    ) -> Facts:
        facts = self._facts(summary, tuple(self._running(summary, stop).values()))
        unproven = [
            task
            for task in self._unproven(facts, closing)
            if task.id not in (*memory.deferred, *memory.warned)
            if task.is_mirror or task in closing.values() or not summary.is_inconclusive
        ]
        facts = facts._replace(paused=stop.pending, unproven=tuple(unproven))
        objections = map(self.evidence.objection, unproven)
        facts = facts._replace(objection=next(filter(None, objections), ""))
        if self.settings.guards.progress:
            path = progress_file.path_of(self.root, self.session_id)
            written = os.path.getmtime(path) if os.path.exists(path) else None
            facts = facts._replace(progress_file=path, progress_at=written)
        return facts

    def _unproven(self, facts: Facts, closing: Mapping[int, Task]) -> list[Task]:
        summary = facts.summary
        # The proof may be in the part that has not been written yet.
        unanswered = any(call.name == "Bash" for call in summary.calls.values())
        if not facts.guards.evidence:
            return []
        unsure = summary.ends_torn or (unanswered and not summary.last_said)
        told = () if unsure or self.evidence.tree_passed else summary.unproven
        if not (told or self.evidence.verdicts):
            return []
        from tasksync.proof.checks import unchecked_tasks

        # A wiped task is known only to the journal and the transcript.
        known = {**summary.tasks, **{task.id: task for task in closing.values()}, **facts.tasks}
        known |= {f"#{task.issue}": task for task in facts.tasks.values() if task.is_mirror}
        known |= {f"#{number}": known[task.id] for number, task in closing.items()}
        every = (*known.values(), *summary.tasks.values())
        waived = {task.id for task in every if task.metadata.get("evidence")}
        ids = unchecked_tasks(
            self.evidence.verdicts, (known[id].id for id in told if id in known), waived
        )
        return [known[id] for id in ids if known[id].status == "completed"]

    def _facts(self, summary: TranscriptSummary, agents: tuple[Agent, ...]) -> Facts:
        store = Store(self.list_id)
        replayed = {id: task for id, task in summary.tasks.items() if task.subject}
        tasks = store.read().tasks if has_store() and store.exists() else replayed
        tools = task_tools_on() or bool(summary.tasks)
        return Facts(self.settings.guards, tasks, summary, agents, time.time(), tools)

    def _running(self, summary: TranscriptSummary, stop: Stopping) -> dict[str, Agent]:
        now = time.time()
        return {
            id: summary.agents.get(id, Agent(what, now, now)) for id, what in stop.agents.items()
        }

    def _follow_up(self, memory: Memory, summary: TranscriptSummary) -> Memory:
        """Count a dispatch demand that has led to a launch. Until the next prompt, one may yet."""
        if memory.demanded_at is None or summary.launches <= memory.demanded_at:
            return memory
        tally.count(self.session_id, "followed")
        return memory._replace(demanded_at=None)

    def _scope(self) -> Scope:
        return Scope(self.root, self.settings.guards.verify_commands)

    @contextmanager
    def _remembering(self) -> Iterator[tuple[Memory, TranscriptSummary]]:
        folder = paths.session_dir(self.session_id)
        with files.locked(f"{folder}/watch.lock", 1):
            summary = files.load(f"{folder}/summary.json", TranscriptSummary) or TranscriptSummary()
            yield self.memory(), advance(summary, self.transcript, self._scope())

    def _save(self, memory: Memory, summary: TranscriptSummary) -> None:
        folder = paths.session_dir(self.session_id)
        files.save(f"{folder}/summary.json", summary)
        if memory != self.memory():
            files.save(f"{folder}/memory.json", memory)
