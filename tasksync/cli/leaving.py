"""What `uninstall` leaves behind, and what stands in the way of `--purge`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tasksync import migrate, paths
from tasksync.claude import wiring
from tasksync.claude.wiring import Scope
from tasksync.errors import Refused, UsageError
from tasksync.github.model import Backlog
from tasksync.lists import journal, starts
from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, Proof
from tasksync.lists.state import every_list
from tasksync.lists.tracked import tracked_issues
from tasksync.proof.landing import THROWN_AWAY
from tasksync.runner import history
from tasksync.sync.delivery import has_landed
from tasksync.text.wording import some


def what_stays(scope: Scope, root: str, *, keeps_state: bool) -> Iterator[str]:
    own = wiring.settings_file(scope, root)
    for other in wiring.SCOPES:
        if (path := wiring.settings_file(other, root)) != own and _is_wired(path):
            yield f"Kept the hooks in {path}: `tasksync uninstall --scope {other}` removes them."
    if keeps_state and os.path.isdir(state := paths.state_dir()):
        yield f"Kept the state in {state}, with any unsent work. `--purge` removes it."
        yield from _unfinished()
    yield (
        "Tasks stay in Claude Code, labels and comments on GitHub, and the branches and "
        "refs/tasksync/ that tasksync made in git."
    )
    yield "The command stays until you remove it, as with `uv tool uninstall tasksync`."


def _unfinished() -> Iterator[str]:
    """With no hooks, nothing follows these up by itself."""
    for state in every_list():
        if binding := state.binding():
            for number, one in tracked_issues(state.local(binding), binding.repo).items():
                if one.progress().completion:
                    yield f"#{number} has yet to close. `tasksync sync --all` follows that up."
                elif one.record.labelled and one.record.open and one.record.tracked:
                    give_back = f"tasksync release {number} --list {state.id}"
                    yield f"#{number} is in progress here. `{give_back}` gives it back."


def _unlanded() -> Iterator[str]:
    """With no record of an issue's earlier work, its next completion would close it without."""
    for binding in {x.repo: x for state in every_list() if (x := state.binding())}.values():
        repo, backlog = binding.repo, Cache(binding).load() or Backlog(binding.repo.name)
        for number in starts.issues_with_work(repo) if binding.settings.close == "landed" else ():
            works = (x for x in starts.work_set_aside(repo, number) if os.path.isdir(x.git_dir))
            entry = Entry("completed", repo.key, number, 0, proof=Proof(earlier=tuple(works)))
            verdict = has_landed(entry, binding, backlog)
            if not (verdict.is_yes or verdict == THROWN_AWAY):
                yield f"#{number} has work that has not landed: {verdict.because}"


def _is_wired(path: Path) -> bool:
    with suppress(UsageError):  # Another scope's broken file is no reason to stop.
        return bool(wiring.commands(wiring.read(path)))
    return False


def refuse_to_lose_work() -> None:
    migrate.bring_up_to_date()  # What cannot be read cannot be known to hold no work.
    if unsent := [state.id for state in every_list() if journal.has_work(state, dry=True)]:
        raise Refused(
            f"Nothing was removed, because work in {some(unsent)} has not reached GitHub. "
            "`tasksync status` shows it, and `tasksync sync --all` sends what can go. To give it "
            f"up, delete {paths.state_dir()} yourself."
        )
    if taken := next(_unfinished(), ""):
        raise Refused(f"Nothing was removed. {taken}")
    if work := next(_unlanded(), ""):
        raise Refused(f"Nothing was removed, because {work}. Land that work, or remove it.")
    if kept := [state.files for state in history.kept_files()]:
        raise Refused(
            f"Nothing was removed, because runs left files that no commit holds in {some(kept)}. "
            "Take what you want from there, and delete the rest."
        )
    for past in history.past_runs():
        if past.is_live():
            raise Refused("Nothing was removed, because `tasksync run` is at work. Stop it first.")
        if unsaved := [folder for folder in past.job_folders().values() if os.path.isdir(folder)]:
            raise Refused(
                f"Nothing was removed, because a killed run left work in {some(unsaved)}. "
                f"`tasksync run --max-issues 0` in a checkout of {past.record.repo.name} saves it."
            )
