"""A workspace with an agent in it: the agent's conversations, and its channel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tasksync import files
from tasksync.claude.store import Store as TaskStore
from tasksync.claude.task import Task
from tasksync.git.folder import remove
from tasksync.github.model import Issue
from tasksync.lists.state import AGENT_PREFIX
from tasksync.plan import fields
from tasksync.runner import agent, prompt
from tasksync.runner.model import Report
from tasksync.runner.reporting import Channel
from tasksync.runner.run_state import RunState
from tasksync.runner.workspace import space
from tasksync.runner.workspace.clone import Private
from tasksync.text import screen
from tasksync.text.excerpt import failing_part


class Unfinished(NamedTuple):
    """What a later run needs to save the work in a job's folder, should this one be killed."""

    report: Report
    private: Private
    is_agents_turn: bool  # If not, the report names all of the work.
    published: tuple[str, ...]

    @staticmethod
    def path(job_folder: str) -> str:
        return f"{job_folder}/.job.json"


class Workspace(space.Workspace):
    def __init__(
        self,
        run: RunState,
        folder: str,
        issue: Issue,
        job_id: str,
        worker: int,
        branch: str,
        is_stopped: Callable[[], bool],
        on_activity: Callable[[str], None],
    ) -> None:
        super().__init__(
            run.store,
            run.committer,
            folder,
            branch,
            log_path=run.history.path_for(issue.number, job_id, ".log"),
            worker=worker,
            is_stopped=is_stopped,
            has_company=lambda: len(run.at_work) > 1,
        )
        self._on_activity, settings, output = on_activity, run.settings, self.output_folder
        list_id = agents_list(issue.number, job_id)
        self.callback(remove, TaskStore(list_id).folder)
        self.channel = channel_of(folder, list_id, issue)
        self._around = agent.Surroundings(
            self.clone.path,
            self.agents_env,
            run.options.claude_args,
            run.permissions,
            self.sandbox,
            settings.run.stall,
        )
        self.agent = agent.worker(self._around, issue.number, list_id, output, self._saw)
        self._conversations = [self.agent]

    @property
    def cost(self) -> float:
        return sum(conversation.cost for conversation in self._conversations)

    def new_reader(self, schema: dict[str, object]) -> agent.Conversation:
        self._conversations.append(reader := agent.reader(self._around, schema, self._saw))
        return reader

    def remember(self, report: Report, is_agents_turn: bool, published: tuple[str, ...]) -> None:
        left = Unfinished(report, self.clone.private, is_agents_turn, published)
        files.save(Unfinished.path(self.folder), left)

    def excerpt(self, output: str) -> str:
        return failing_part(screen.screened(output), prompt.OUTPUT_LIMIT)

    def denied_hosts(self) -> Sequence[str]:
        return self.refused_hosts(self.agent.network_refusals)

    def _saw(self, activity: str) -> None:
        self.log(activity)
        self._on_activity(activity.replace(f"{self.clone.path}/", ""))


def agents_list(number: int, job_id: str) -> str:
    return f"{AGENT_PREFIX}{number}-{job_id}"


def channel_of(job_folder: str, list_id: str, issue: Issue) -> Channel:
    task = Task(
        str(issue.number),
        fields.subject_of(issue.number, issue.title),
        fields.description_of(issue),
        "in_progress",
    )
    return Channel(space.report_folder_in(job_folder), list_id, task)
