"""The fake GitHub of the tests and the benchmarks: the demo's, with all that the demo lacks."""

import json
import time
import uuid
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from graphql import build_schema, execute_sync, parse, validate

from tasksync.fake_github import server
from tasksync.fake_github.resolvers import query_root
from tasksync.fake_github.server import Response
from tests.support.github import cost, rest
from tests.support.github.mutations import mutation_root
from tests.support.github.repository import Repository
from tests.support.github.resolvers import View

# A model of GitHub's speed, not a measurement.
SECONDS_A_REQUEST, SECONDS_A_POINT = 0.3, 0.2


class Request(NamedTuple):
    query: str  # for REST, the method and the path
    variables: dict[str, Any]
    token: str = ""

    @property
    def name(self) -> str:
        return self.query.split()[1].partition("(")[0]

    @property
    def is_mutation(self) -> bool:
        return self.query.startswith(("mutation", "POST "))


# Stands between a request and its execution. Returning None drops the connection.
Interceptor = Callable[[Request, Callable[[], Response]], Response | None]


class FakeGitHub(server.FakeGitHub):
    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self.applied: list[tuple[str, int]] = []
        self.intercept: Interceptor = lambda _, execute: execute()
        self.busy_seconds = 0.0
        self.points = 0
        self.delay = False
        self.attachments: dict[str, Response] = {}  # by id

    def repository(self, name: str) -> Repository:
        fresh = Repository(name, neighbours=self.repositories)
        return self.repositories.setdefault(name.lower(), fresh)

    def rename(self, repo: Repository, name: str) -> None:
        """It answers to its old name too."""
        repo.name = name
        self.repositories[name.lower()] = repo

    def attach(self, content: bytes | Response) -> str:
        """The address that a body has for it. Only a signed address serves it."""
        id = str(uuid.uuid4())
        self.attachments[id] = content if isinstance(content, Response) else Response(content)
        return f"https://github.com/user-attachments/assets/{id}"

    def respond(self, line: str, authorization: str, payload: bytes) -> Response | None:
        began = time.perf_counter()
        is_rest = line.partition(" ")[2].startswith(("/repos/", "/signed/", rest.STORAGE))
        response = self.answer(authorization, payload, line if is_rest else "")
        self.busy_seconds += time.perf_counter() - began
        return response

    def answer(self, authorization: str, payload: bytes, line: str = "") -> Response | None:
        """A request has a `line` unless it is GraphQL."""
        sent, token = json.loads(payload or b"{}"), authorization.partition(" ")[2]
        asked = (line, sent) if line else (sent["query"], sent.get("variables") or {})
        self.requests.append(request := Request(*asked, token))
        if token not in self.accounts and not line.startswith(
            ("GET /signed/", f"GET {rest.STORAGE}")
        ):
            return Response({"message": "Bad credentials"}, 401)
        serve = self._serve_rest if line else self._serve
        return self.intercept(request, lambda: serve(request))

    def _view(self, request: Request) -> View:
        viewer, origin = self.accounts.get(request.token, ""), self.url.removesuffix("/graphql")
        view = View(self.repositories, self.accounts, viewer, self.skew, origin)
        for repo in view.repositories:
            repo.requests += 1
            for pull in list(repo.pulls.values()):
                pull.notice_push()
        return view

    def _serve_rest(self, request: Request) -> Response:
        method, _, target = request.query.partition(" ")
        if target.startswith("/signed/"):
            found = self.attachments.get(target.removesuffix(".png?a=b&jwt=ok")[-36:])
            return found or Response(b"", 404)
        with self._turn:
            return rest.answer(self._view(request), method, target, request.variables)

    def _serve(self, request: Request) -> Response:
        with self._turn:
            document, invalid = _checked(request.query)
            points = 0 if invalid else cost.points(document, request.variables)
            self.points += points
        # Half on the way in and half on the way out, so a reply can be stale when it arrives.
        half = (SECONDS_A_REQUEST + SECONDS_A_POINT * points) / 2 if self.delay else 0
        time.sleep(half)
        if invalid:
            response = Response({"errors": [error.formatted for error in invalid]})
        else:
            response = self._execute(document, request)
        time.sleep(half)
        return response

    def _execute(self, document, request: Request) -> Response:
        with self._turn:
            view, prs = self._view(request), request.query.count("...SignsOfChange")
            if any(0 < repo.most_prs < prs for repo in view.repositories):
                return Response(b"", 504)
            root = query_root(view) | {"node": view.node} | mutation_root(view, self.applied)
            result = execute_sync(schema(), document, root, variable_values=request.variables)
        return Response.of(result)


@cache
def schema():
    parts = (server.SCHEMA, Path(__file__).with_name("schema.graphql"))
    return build_schema("".join(part.read_text(encoding="utf-8") for part in parts))


@lru_cache(maxsize=256)
def _checked(query: str):
    document = parse(query)
    return document, validate(schema(), document)
