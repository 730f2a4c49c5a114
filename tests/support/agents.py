"""Sessions that each have a process of their own, and what they see of the backlog."""

import subprocess
from contextlib import contextmanager


@contextmanager
def sessions(desk):
    """Yields a function that begins a session. A sleeping process stands for its Claude Code."""
    processes = []

    def begin(name, **env):
        processes.append(process := subprocess.Popen(["sleep", "600"]))
        session = desk.other(name, CLAUDE_PID=str(process.pid), **env)
        session.process, session.opening = process, session.start()
        return session

    try:
        yield begin
    finally:
        for process in processes:
            process.kill()
            process.wait()


def starting(task_id):
    call = {"taskId": str(task_id), "status": "in_progress"}
    return {"tool_name": "TaskUpdate", "tool_input": call}


def denial(session, task_id):
    """Ask the hook whether the task may start. Returns its reason, or "" if it may."""
    return session.hook("PreToolUse", **starting(task_id)).refusal


def take(session, task_id, **options):
    assert denial(session, task_id) == ""
    session.update(task_id, "in_progress", **options)


def listed(session, *flags):
    return [row["number"] for row in session.cli("list", "--json", *flags).json["issues"]]


def ready(session):
    return listed(session, "--ready")
