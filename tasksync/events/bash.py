"""A Bash call: keep the work window, record its checks, and read what `gh` can have changed."""

from tasksync.events.event import Event, Reply, guarding
from tasksync.lists.task_list import TaskList


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    command, settings = str(event.table("tool_input").get("command")), tasks.project.settings
    if settings.discipline != "off" and settings.guards.work_window and _counts(event):
        with guarding():
            _work_window(event, tasks, command, reply)
    is_over = event.name != "PreToolUse"
    if settings.discipline != "off" and (is_over or "cd" in command or "pushd" in command):
        with guarding():
            from tasksync.events import evidence

            if is_over:
                evidence.record_checks(event, tasks)
            else:
                evidence.note_folder(event)
    if event.name == "PostToolUse" and "gh " in command and tasks.state.is_bound():
        _pull_what_changed(tasks.checked(), command, reply)


def _counts(event: Event) -> bool:
    return not event.in_subagent and event.name != "PostToolUseFailure"


def _pull_what_changed(tasks: TaskList, command: str, reply: Reply) -> None:
    from tasksync.events.gh_commands import touched

    if found := touched(command, tasks.binding.repo.key):
        from tasksync.events.syncing import sync
        from tasksync.plan.request import SyncRequest

        request = SyncRequest("always" if found.everything else "changes", hurry="pull")
        sync([tasks], request._replace(look_up=found.numbers), reply)
        reply.deliver(tasks)


def _work_window(event: Event, tasks: TaskList, command: str, reply: Reply) -> None:
    from tasksync.guards import work_window
    from tasksync.guards.effects import effects
    from tasksync.guards.scope import Scope

    settings = tasks.project.settings
    found = effects(command, event.text("cwd"), Scope(tasks.project.root))
    if event.name == "PostToolUse":
        if nudge := work_window.after_call(event.session_id, found, settings.guards):
            reply.context.append(f"tasksync: {nudge}")
    elif settings.discipline == "enforce":
        refusal = work_window.before_call(event.session_id, found, settings.guards)
        reply.refusal = refusal and f"tasksync: {refusal}"
