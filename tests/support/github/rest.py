"""The fake GitHub's REST routes: stacks, and the logs of Actions jobs."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qs, urlsplit

from tasksync.fake_github.server import Response
from tests.support.github.repository import PullRequest, Repository
from tests.support.github.resolvers import View

STORAGE = "/storage/"  # where a log's redirect leads; it asks for no token


_NOT_FOUND = Response({"message": "Not Found"}, 404)
_FORBIDDEN = Response({"message": "Resource not accessible by personal access token"}, 403)


def answer(view: View, method: str, target: str, body: Mapping[str, Any]) -> Response:
    url = urlsplit(target)
    found = re.fullmatch(rf"(?:/repos/|{STORAGE})([^/]+/[^/]+)/(.+)", url.path)
    if not found or not (repo := view.by_name.get(found[1].lower())) or not repo.readable:
        return _NOT_FOUND
    if found[1].lower() != repo.name.lower():
        moved = {"Location": view.origin + target.replace(found[1], repo.name, 1)}
        return Response({"message": "Moved Permanently"}, 301 if method == "GET" else 307, moved)
    route = f"{method} {found[2]}"
    if job := re.fullmatch(r"GET actions/jobs/(\d+)/logs", route):
        return _log(view, repo, int(job[1]), url.path)
    if not repo.stacks:
        return _NOT_FOUND
    if route == "GET stacks":
        wanted = set(map(int, parse_qs(url.query).get("pull_request", ())))
        stacks = repo.stacked.items()
        numbers = [n for n, stack in stacks if wanted <= {pull.number for pull in stack}]
        return Response([_stack(repo, number) for number in reversed(numbers)])
    if not (stack := re.fullmatch(r"POST stacks(?:/(\d+)/(add|unstack))?", route)):
        return _NOT_FOUND
    if view.permission(repo) in ("READ", "TRIAGE") or "stacks" in repo.forbidden:
        return _FORBIDDEN
    if stack[1] and int(stack[1]) not in repo.stacked:
        return _NOT_FOUND
    if stack[2] == "unstack":
        return _unstack(repo, int(stack[1]))
    return _add(repo, int(stack[1] or max(repo.stacked, default=0) + 1), body["pull_requests"])


def _log(view: View, repo: Repository, job: int, path: str) -> Response:
    checks = (check for pull in repo.pulls.values() for on in pull.checks.values() for check in on)
    log = next((check.log for check in checks if check.job == job), None)
    if log is None:
        return _NOT_FOUND
    if path.startswith(STORAGE):
        return Response(log.encode())
    if "actions" in repo.hidden:
        return _FORBIDDEN
    elsewhere = view.origin.replace("127.0.0.1", "localhost")
    return Response(b"", 302, {"Location": elsewhere + path.replace("/repos/", STORAGE, 1)})


def _add(repo: Repository, number: int, numbers: list[int]) -> Response:
    below = repo.stacked.get(number, [])
    new = [repo.pulls[n] for n in numbers if n in repo.pulls]
    free = all(pull.state == "OPEN" and not pull.stack for pull in new)
    chained = all(upper.base == lower.head for lower, upper in pairwise([*below[-1:], *new]))
    if len(new) < len(numbers) or not (free and chained and 2 <= len(below) + len(new) <= 100):
        return Response({"message": "Pull requests must form a stack"}, 422)
    repo.stacked[number] = [*below, *new]
    return Response(_stack(repo, number), 200 if below else 201)


def _unstack(repo: Repository, number: int) -> Response:
    repo.stacked[number] = [pull for pull in repo.stacked[number] if pull.state == "MERGED"]
    if repo.stacked[number]:
        return Response(_stack(repo, number))
    del repo.stacked[number]
    return Response(b"", 204)


def _stack(repo: Repository, number: int) -> dict[str, Any]:
    def entry(pull: PullRequest) -> dict[str, Any]:
        return {"number": pull.number, "state": "open" if pull.state == "OPEN" else "closed"}

    return {"number": number, "pull_requests": list(map(entry, repo.stacked[number]))}
