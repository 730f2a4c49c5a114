"""What `tasksync run` needs, as `doctor` tries it: with the run's own functions, and no agent."""

import re
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from tasksync import config
from tasksync.claude import wiring
from tasksync.cli import base_settings
from tasksync.cli.probes import failed, noted, passed
from tasksync.cli.repository_probes import signatures, stack_ci
from tasksync.cli.results import Probe
from tasksync.errors import TasksyncError
from tasksync.git import commits, own_repo
from tasksync.git.command import Git, GitFailed, RemoteUnreachable
from tasksync.git.run_branches import branch_name
from tasksync.github import hosts
from tasksync.github.model import Backlog
from tasksync.lists.task_list import TaskList
from tasksync.plan import prs, runs
from tasksync.runner import lease_refs
from tasksync.runner.attempt import agent
from tasksync.runner.overview import has_runs, view_from
from tasksync.runner.workspace import sandbox, workplace
from tasksync.runner.workspace.store import Store, looking
from tasksync.runner.workspace.workplace import Workplace
from tasksync.settings import Run
from tasksync.system.surroundings import why_no_run
from tasksync.text import incoming, screen
from tasksync.text.wording import counted

PREFIX = "run: "

_ALLOW_LISTS = (
    "allow_read",
    "allow_write",
    "allow_hosts",
    "allow_env",
    "allow_sockets",
    "allow_ports",
    "allow_trustd",
)
_WORK = {
    "new": "start it",
    "rework": "rework its pull request",
    "restack": "rebase its pull request",
}


def is_wanted(tasks: TaskList, *, has_hooks: bool) -> bool:
    """Whether this user means to use `run`. A repository's `[run]` may be a colleague's."""
    if tasks.project.error or not tasks.has_repo:
        return False
    own = [key for key in config.read_file(config.user_file()) if key.startswith("run.")]
    own += [name for name in config.environment() if name.startswith(config.variable("run."))]
    is_shared = tasks.binding.settings.run != Run()
    return bool(own) or (is_shared and not has_hooks) or has_runs(tasks.binding.repo)


def every(
    tasks: TaskList, backlog: Backlog | None, number: int, *, is_wanted: bool
) -> Iterator[Probe]:
    """There is no `backlog` if GitHub gave no answer, and no `number` unless one was asked for."""
    if why := why_no_run():
        yield noted(f"{PREFIX}system", why)
        return
    yield _tried("programs", _programs)
    try:
        place = workplace.find(tasks)
    except TasksyncError as error:
        yield _failure("checkout", error)
        return
    with ExitStack() as to_close:
        store, has_git = None, False
        with suppress(GitFailed):  # A git that cannot make a store is named by its own probe.
            store, has_git = to_close.enter_context(looking(tasks)), True
        if store:
            place, probe = _on_base(tasks, place, store)
            yield probe
        yield _tried("check", _check, place)
        yield _tried("sandbox", _sandbox, place)
        yield _tried("permissions", _permissions, place)
        yield _tried("git", _git, place)
        if backlog:
            yield _tried("rights", _rights, place, backlog)
            yield _tried("CI", _check_runs, place, backlog)
            yield _tried("signatures", signatures, place.root, place.binding, backlog)
        yield _tried("stacks", stack_ci, place.root)
        if not has_git:
            return
        yield _tried("commits", _commits, place, store, is_wanted)
        yield _tried("push", _push, place, store)
        if store and place.settings.token_command:
            yield _tried("token_command", _token_command, place, store)
        if backlog and number:
            yield _tried(f"issue #{number}", _issue, place, store, backlog, number)


def _on_base(tasks: TaskList, place: Workplace, store: Store) -> tuple[Workplace, Probe]:
    """The workplace with the settings that a run would have, or as it was if they are unknown."""
    name = f"{PREFIX}settings"
    try:
        place = workplace.find(base_settings.on_base(tasks, store))
    except RemoteUnreachable as error:  # The probe of the push fails for this.
        return place, noted(name, f"the base branch's are unknown. {_cleaned(str(error))}")
    except TasksyncError as error:
        return place, _failure("settings", error)
    if notices := place.project.notices:
        return place, noted(name, _cleaned(" ".join(notices)))
    return place, passed(name, "a run has those of this checkout")


def _tried(name: str, probe: Callable[..., Probe], *arguments: object) -> Probe:
    try:
        return probe(f"{PREFIX}{name}", *arguments)
    except TasksyncError as error:
        return _failure(name, error)


def _failure(name: str, error: TasksyncError) -> Probe:
    return failed(f"{PREFIX}{name}", _cleaned(str(error)))


def _cleaned(words: str) -> str:
    return screen.line(words, 1000)


def _programs(name: str) -> Probe:
    workplace.require_programs("git", "claude")
    return passed(name, "git and claude are on PATH")


def _check(name: str, place: Workplace) -> Probe:
    verify, setup = place.settings.verify, place.settings.run.setup
    # What comes first must be there already. `setup` may install what `verify` needs.
    if program := _missing_program(setup or verify):
        setting = "setup" if setup else "verify"
        detail = f"`{setting}` starts {_cleaned(program)}, which is not on PATH"
        return failed(name, detail, f"Install it, or correct `{setting}` in .tasksync.toml.")
    if verify:
        return passed(name, f"`{_cleaned(verify)}`, which `--rehearse` runs")
    remedy = "`tasksync init` prints a .tasksync.toml that has one."
    return noted(name, "no `verify` is set, so nothing is checked", remedy)


def _missing_program(command: str) -> str:
    """Bash is asked, since it also knows its own commands, such as `cd`."""
    if not (first := re.match(r"\s*([\w.-]+)(\s|$)", command)):
        return ""
    look_up = ["bash", "--noprofile", "--norc", "-c", 'command -v -- "$0"', first[1]]
    return first[1] if subprocess.run(look_up, capture_output=True).returncode else ""


def _sandbox(name: str, place: Workplace) -> Probe:
    run = place.settings.run
    if run.sandbox:
        sandbox.require(run)
        return passed(name, "srt confined a command")
    lists = ", ".join(key for key in _ALLOW_LISTS if getattr(run, key))
    ignored = f"; ignored without it: {lists}" if lists else ""
    detail = f"off, so the agent and the check can reach whatever you can{ignored}"
    return noted(name, detail, "Remove `sandbox = false` from your own settings or variables.")


def _permissions(name: str, place: Workplace) -> Probe:
    rules = agent.Permissions.of(place.root)
    if place.settings.run.sandbox:
        count = counted(len(rules.allow), "allow rule")
        ignored = f"; ignored there: {count} of this checkout's" if rules.allow else ""
        return passed(name, f"in the sandbox the agent may edit and run any command{ignored}")
    users = wiring.read(wiring.settings_file("user", place.root)).get("permissions")
    users = users if isinstance(users, dict) else {}
    allowed = [*rules.allow, *map(str, users.get("allow") or ())]
    may_edit = rules.accepts_edits or users.get("defaultMode") in agent.MODES_THAT_EDIT
    if may_edit or any(re.match(r"(Edit|Write)\b", rule) for rule in allowed):
        return passed(name, f"the agent may edit, and has {counted(len(allowed), 'allow rule')}")
    return noted(name, "no setting lets the agent edit a file", f"Start it as {agent.ALLOW_EDITS}.")


def _git(name: str, place: Workplace) -> Probe:
    git = Git(place.root, ("--no-literal-pathspecs",))
    release = re.search(r"(\d+)\.(\d+)\S*", git.text("version"))
    if not release or (int(release[1]), int(release[2])) < (2, 38):
        return failed(name, "git before 2.38 cannot merge without a checkout", "Upgrade git.")
    if not git.read("ls-files", "-z", "--", ":(attr:filter=lfs)"):
        return passed(name, release[0])
    if shutil.which("git-lfs") and not git.run("config", "filter.lfs.clean").code:
        return passed(name, f"{release[0]}, with Git LFS")
    remedy = "Install git-lfs, and run `git lfs install`."
    return failed(name, "the project keeps files in Git LFS, which is not set up", remedy)


def _rights(name: str, place: Workplace, backlog: Backlog) -> Probe:
    workplace.require_push(place.settings)
    workplace.require_rights(backlog)
    if backlog.permission:
        return passed(name, "the token's account may push")
    remedy = "It needs to write contents, issues and pull requests."
    return noted(name, "GitHub does not say what an app's or a job's token may do", remedy)


def _check_runs(name: str, place: Workplace, backlog: Backlog) -> Probe:
    if words := prs.why_checks_are_unseen(backlog):
        return noted(name, words)
    if any(pr.feedback_at for pr in backlog.prs.values()):
        return passed(name, "the token was refused no check run")
    if hosts.token(place.binding.repo.host)[0].startswith("github_pat_"):
        detail = "a fine-grained token cannot read check runs, so red CI is not repaired"
        return noted(name, detail, "Use gh's login, a classic token or an app's.")
    return noted(name, "whether the token may read check runs shows with the first pull request")


def _commits(name: str, place: Workplace, store: Store | None, is_wanted: bool) -> Probe:
    users = Git(place.root)
    if not (who := incoming.line(users.user()[0])):
        remedy = "Set user.name and user.email with `git config --global`."
        return noted(name, "git has no identity, so commits are by tasksync", remedy)
    if not users.is_on("commit.gpgsign"):
        return passed(name, f"by {who}, unsigned")
    if not (store and is_wanted):  # A key may ask for a touch, which would puzzle anyone else.
        return noted(name, f"by {who}; signing was not tried")
    errors: list[str] = []
    committer = commits.Committer(signs=True, on_unsigned=errors.append)
    committer.write(store.git, commits.Commit("", own_repo.EMPTY_TREE, (), "A trial"))
    if errors:
        why = _cleaned(errors[0])
        detail = f"they cannot be signed with nobody there, and go unsigned ({why})"
        return noted(name, detail, "Unlock the key before the run.")
    return passed(name, f"by {who}, signed")


def _push(name: str, place: Workplace, store: Store | None) -> Probe:
    if store is None:
        return noted(name, "not tried, since GITHUB_GRAPHQL_URL names another server than git does")
    commit, trial = own_repo.note(store.git, "A trial"), uuid.uuid4().hex
    refs = (f"{lease_refs.PREFIX}{trial}", f"refs/heads/{branch_name(0, trial)}")
    try:
        store.remote.push([f"{commit}:{ref}" for ref in refs], ["--dry-run", "--atomic"])
    except TasksyncError as error:
        remedy = "git must push with no prompt: run `gh auth setup-git`, or set `token_command`."
        return failed(name, _cleaned(str(error)), remedy)
    return passed(name, f"{place.remote} takes a dry run, which tries no branch rule")


def _token_command(name: str, place: Workplace, store: Store) -> Probe:
    if not hosts.renew_token(place.binding.repo.host):
        return failed(name, "it fails when it is run again", "Run it in your home folder.")
    if store.remote.login:
        return passed(name, "it can be run again, and serves git too")
    return noted(name, f"git does not use it, since {place.remote} is not GitHub over HTTPS")


def _issue(
    name: str, place: Workplace, store: Store | None, backlog: Backlog, number: int
) -> Probe:
    try:
        leases = lease_refs.Leases(store.remote).every() if store else {}
    except TasksyncError as error:
        return noted(name, f"its lease is unknown. {_cleaned(str(error))}")
    view = view_from(place, backlog, {n: found.record for n, found in leases.items()})
    if (item := view.items.get(number)) is None:
        return noted(name, f"a run leaves it alone: {backlog.gone.get(number, 'it is gone')}")
    if reason := runs.why_not(item, view):
        return noted(name, f"a run leaves it alone: {_cleaned(reason.words)}")
    return passed(name, f"a run would {_WORK[runs.work_for(item, view) or 'new']}")
