"""What a repository's workflows and rules would do to a run's pull requests, for `doctor`."""

from tasksync.cli.probes import noted, passed
from tasksync.cli.results import Probe
from tasksync.git.command import Git
from tasksync.git.run_branches import RUN_BRANCH
from tasksync.github.model import Backlog
from tasksync.lists.model import ListBinding
from tasksync.plan.request import SyncRequest
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming
from tasksync.text.wording import some


def stack_ci(name: str, root: str) -> Probe:
    from tasksync.github import workflows

    if not (skipping := list(map(incoming.line, workflows.skipping_stacks(root)))):
        return passed(name, "no workflow's filter leaves a stacked pull request out")
    detail = (
        f"the `branches:` filter of {some(skipping)} starts no CI for a pull request that stands "
        "on another, as `--stack` makes them"
    )
    remedy = f"Have the filter under `pull_request` take '{RUN_BRANCH}**' too, or remove it."
    return noted(name, detail, remedy)


def signatures(name: str, root: str, binding: ListBinding, backlog: Backlog) -> Probe:
    from tasksync.github import pulls

    base = binding.settings.base or backlog.default_branch
    with Fetcher(binding, SyncRequest(dry=True, patience=30)) as github:
        if not pulls.requires_signatures(github.reader.client, binding.repo, base):
            return passed(name, f"no rule that the token can see requires them on {base}")
    if Git(root).is_on("commit.gpgsign"):
        return passed(name, f"{base} requires them, and git is set to sign")
    detail = f"{base} requires them and git is not set to sign, so a run's work cannot be merged"
    remedy = (
        "Set user.signingkey to a key that GitHub knows and that asks for no passphrase, and run "
        "`git config commit.gpgsign true`."
    )
    return noted(name, detail, remedy)
