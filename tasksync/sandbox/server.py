"""A small GitHub on loopback, for the demo and the tests. It executes the queries it is sent."""

import json
import threading
import time
from collections.abc import Callable, Mapping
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

from tasksync.sandbox.mutations import mutation_root
from tasksync.sandbox.resolvers import query_root
from tasksync.sandbox.tracker import Repository


class Request(NamedTuple):
    query: str
    variables: dict[str, Any]

    @property
    def name(self) -> str:
        return self.query.split()[1].partition("(")[0]

    @property
    def is_mutation(self) -> bool:
        return self.query.startswith("mutation")


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: Mapping[str, str] = {}


# Stands between a request and its execution. Returning None drops the connection.
Interceptor = Callable[[Request, Callable[[], Response]], Response | None]


class Sandbox:
    token = "made-up-token-for-the-sandbox"

    def __init__(self) -> None:
        self.repositories: dict[str, Repository] = {}
        self.requests: list[Request] = []
        self.applied: list[tuple[str, int]] = []
        self.intercept: Interceptor = lambda _, execute: execute()
        self.busy_seconds = 0.0
        self._turn = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._server.block_on_close = False
        self.url = f"http://127.0.0.1:{self._server.server_port}/graphql"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def repository(self, name: str) -> Repository:
        return self.repositories.setdefault(name.lower(), Repository(name))

    def answer(self, authorization: str, payload: bytes) -> Response | None:
        sent = json.loads(payload)
        request = Request(sent["query"], sent.get("variables") or {})
        self.requests.append(request)
        if authorization.partition(" ")[2] != self.token:
            return Response({"message": "Bad credentials"}, 401)
        return self.intercept(request, lambda: self._execute(request))

    def _execute(self, request: Request) -> Response:
        with self._turn:
            document, invalid = _checked(request.query)
            if invalid:
                return Response({"errors": [error.formatted for error in invalid]})
            root = query_root(self.repositories) | mutation_root(self.repositories, self.applied)
            result = execute_sync(_schema(), document, root, variable_values=request.variables)
        # GitHub puts an error's type beside its message.
        errors = [
            {**e.formatted, "type": (e.extensions or {}).get("type")} for e in result.errors or ()
        ]
        return Response({"data": result.data, **({"errors": errors} if errors else {})})


@cache
def _schema() -> GraphQLSchema:
    return build_schema((files("tasksync.sandbox") / "schema.graphql").read_text(encoding="utf-8"))


@lru_cache(maxsize=256)
def _checked(query: str) -> tuple[DocumentNode, list[GraphQLError]]:
    document = parse(query)
    return document, validate(_schema(), document)


def _handler(sandbox: Sandbox) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # the client gave up, or was killed
                super().handle()

        def do_POST(self) -> None:
            began, size = time.perf_counter(), int(self.headers["Content-Length"])
            payload = self.rfile.read(size)
            token = self.headers.get("Authorization", "")
            if len(payload) < size or (response := sandbox.answer(token, payload)) is None:
                self.close_connection = True
                return
            body = response.body
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            sandbox.busy_seconds += time.perf_counter() - began
            self.send_response(response.status)
            usual = {"Content-Type": "application/json", "Content-Length": str(len(data))}
            for name, value in {**usual, **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
