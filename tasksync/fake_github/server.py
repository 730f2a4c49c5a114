"""A small GitHub on loopback, for the demo and the tests. It executes the queries it is sent."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, NamedTuple, Self

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    build_schema,
    execute_sync,
    parse,
    validate,
)

from tasksync.fake_github import cost, rest
from tasksync.fake_github.mutations import mutation_root
from tasksync.fake_github.resolvers import query_root
from tasksync.fake_github.rest import Response
from tasksync.fake_github.tracker import VIEWER, Repository
from tasksync.fake_github.view import View

__all__ = ["FakeGitHub", "Interceptor", "Request", "Response"]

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


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # many sessions connect at once
    block_on_close = False


class FakeGitHub:
    token = "made-up-token-for-the-sandbox"

    def __init__(self) -> None:
        self.repositories: dict[str, Repository] = {}
        self.requests: list[Request] = []
        self.applied: list[tuple[str, int]] = []
        self.intercept: Interceptor = lambda _, execute: execute()
        self.busy_seconds = 0.0
        self.accounts = {self.token: VIEWER}  # logins, by token
        self.points = 0
        self.delay = False
        self.skew = 0.0  # seconds by which GitHub's clock is ahead
        self._turn = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}/graphql"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def repository(self, name: str) -> Repository:
        fresh = Repository(name, neighbours=self.repositories)
        return self.repositories.setdefault(name.lower(), fresh)

    def rename(self, repo: Repository, name: str) -> None:
        """It answers to its old name too."""
        repo.name = name
        self.repositories[name.lower()] = repo

    def answer(self, authorization: str, payload: bytes) -> Response | None:
        sent = json.loads(payload)
        token = authorization.partition(" ")[2]
        request = Request(sent["query"], sent.get("variables") or {}, token)
        self.requests.append(request)
        if token not in self.accounts:
            return Response({"message": "Bad credentials"}, 401)
        return self.intercept(request, lambda: self._serve(request))

    def answer_rest(self, authorization: str, line: str, payload: bytes) -> Response | None:
        request = Request(line, json.loads(payload or b"{}"), authorization.partition(" ")[2])
        self.requests.append(request)
        method, _, target = line.partition(" ")
        if request.token not in self.accounts and not target.startswith(rest.STORAGE):
            return Response({"message": "Bad credentials"}, 401)

        def serve() -> Response:
            with self._turn:
                viewer = self.accounts.get(request.token, "")
                view = View(self.repositories, self.accounts, viewer, self.skew)
                return rest.answer(view, method, target, request.variables)

        return self.intercept(request, serve)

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

    def _execute(self, document: DocumentNode, request: Request) -> Response:
        with self._turn:
            view = View(self.repositories, self.accounts, self.accounts[request.token], self.skew)
            root = query_root(view) | mutation_root(view, self.applied)
            result = execute_sync(_schema(), document, root, variable_values=request.variables)
        # GitHub puts an error's type beside its message.
        errors = [
            {**e.formatted, "type": (e.extensions or {}).get("type")} for e in result.errors or ()
        ]
        return Response({"data": result.data, **({"errors": errors} if errors else {})})


@cache
def _schema() -> GraphQLSchema:
    return build_schema(
        (files("tasksync.fake_github") / "schema.graphql").read_text(encoding="utf-8")
    )


@lru_cache(maxsize=256)
def _checked(query: str) -> tuple[DocumentNode, list[GraphQLError]]:
    document = parse(query)
    return document, validate(_schema(), document)


def _handler(github: FakeGitHub) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # the client gave up, or was killed
                super().handle()

        def do_POST(self) -> None:
            began, size = time.perf_counter(), int(self.headers.get("Content-Length", 0))
            payload = self.rfile.read(size)
            if len(payload) < size or (response := self._answer(payload)) is None:
                self.close_connection = True
                return
            body = response.body
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            github.busy_seconds += time.perf_counter() - began
            self.send_response_only(response.status)
            usual = {
                "Content-Type": "application/json",
                "Content-Length": str(len(data)),
                "Date": self.date_time_string(time.time() + github.skew),
            }
            for name, value in {**usual, **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def do_GET(self) -> None:
            self.do_POST()

        def _answer(self, payload: bytes) -> Response | None:
            token = self.headers.get("Authorization", "")
            if self.path.startswith(("/repos/", rest.STORAGE)):
                return github.answer_rest(token, f"{self.command} {self.path}", payload)
            return github.answer(token, payload)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
