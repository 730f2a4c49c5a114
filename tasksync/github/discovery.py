"""Which repository a folder means, as gh decides."""

import os
import re
from typing import NamedTuple

from tasksync.errors import UsageError
from tasksync.git import checkout
from tasksync.git.command import GitFailed
from tasksync.github import hosts
from tasksync.github.repo import Repo

_HOST = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]+?"
_URL = (
    rf"(?:(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>{_HOST})(?::\d+)?/"
    rf"|(?:[^/@]*@)?(?P<alias>{_HOST}):/?)(?P<name>{_NAME})(?:\.git)?/*"
)
_PREFERRED = ("upstream", "github", "origin")


class Found(NamedTuple):
    repo: Repo | None
    how: str  # where the repository came from, or why there is none


def discover(folder: str | None, named: str = "", *, must_be_remote: bool = False) -> Found:
    """With no folder, git is not asked."""
    known = remotes(folder) if folder else {}
    if named:
        repo = parse_name(named, "`repo`", known)
        if must_be_remote and repo.key not in {remote.key for remote in known.values()}:
            raise UsageError(
                f"`repo` in .tasksync.toml is {repo.name}, which is none of this checkout's "
                "remotes. Add it as a remote, or set TASKSYNC_REPO."
            )
        return Found(repo, "the `repo` setting")
    if named := os.environ.get("GH_REPO", ""):
        return Found(parse_name(named, "GH_REPO", {}), "GH_REPO")
    defaults = checkout.default_remotes(folder) if folder and known else {}
    for remote, repo in known.items():
        if choice := defaults.get(remote):
            name = repo.name if choice == "base" else parse_name(choice, "gh-resolved", {}).name
            return Found(Repo(repo.host, name), "`gh repo set-default`")
    for remote, repo in known.items():
        return Found(repo, f"the remote {remote}")
    if named := os.environ.get("GITHUB_REPOSITORY", ""):
        return Found(parse_name(named, "GITHUB_REPOSITORY", {}), "GITHUB_REPOSITORY")
    return Found(
        None,
        "No git remote here leads to a GitHub host that you have set up. Name the repository "
        "with --repo OWNER/NAME or GH_REPO; for Enterprise, set GH_HOST or run `gh auth login`.",
    )


def remotes(folder: str) -> dict[str, Repo]:
    """The remotes on known hosts, best first."""
    return _on_known_hosts(checkout.remote_urls(folder))


def _on_known_hosts(urls: dict[str, str]) -> dict[str, Repo]:
    known = hosts.known_hosts()
    order = sorted(urls, key=lambda name: (*_PREFERRED, name.lower()).index(name.lower()))
    found = {name: _parse_url(urls[name], known) for name in order}
    return {name: repo for name, repo in found.items() if repo and repo.host in known}


def parse_name(text: str, source: str, known: dict[str, Repo]) -> Repo:
    """Read [HOST/]OWNER/NAME or a URL. A bare name takes the host of the remote that has it."""
    if repo := _parse_url(text, hosts.known_hosts()):
        return repo
    if not (found := re.fullmatch(rf"(?:({_HOST})/)?({_NAME})(?:\.git)?/?", text.strip())):
        raise UsageError(f"{source} cannot be {text!r}. Give it as OWNER/NAME.")
    host, name = found.groups()
    same = [repo.host for repo in known.values() if repo.name.lower() == name.lower()]
    return Repo((host or (same[0] if same else hosts.default_host())).lower(), name)


def _parse_url(url: str, known: set[str]) -> Repo | None:
    if not (found := re.fullmatch(_URL, url)):
        return None
    host = (found["host"] or found["alias"]).lower()
    if host not in known and (found["alias"] or "ssh" in found["scheme"]):
        real = re.search(r"(?m)^hostname (\S+)", checkout.ask("ssh", "-G", host) or "")
        host = real[1].lower() if real else host
    return Repo(hosts.GITHUB if host.endswith(".github.com") else host, found["name"])


def remote_for(repo: Repo, folder: str) -> str:
    """The name of the folder's remote that leads to the repository, or ""."""
    try:
        every = checkout.remote_urls(folder)
    except GitFailed:
        return ""
    known = _on_known_hosts(every)
    named = [name for name, found in known.items() if found.key == repo.key]
    # With GH_REPO, or a mirror behind `insteadOf`, origin's address may say nothing of GitHub.
    unknown = {"origin"}.intersection(every).difference(known)
    return next(iter([*named, *unknown]), "")
