"""A small GitHub on loopback, for the demo. It executes the queries it is sent."""

import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, NamedTuple, Self

from graphql import ExecutionResult, GraphQLSchema, build_schema, graphql_sync

from tasksync.fake_github.mutations import mutation_root
from tasksync.fake_github.resolvers import query_root
from tasksync.fake_github.tracker import VIEWER, Repository
from tasksync.fake_github.view import View

SCHEMA = files("tasksync.fake_github") / "schema.graphql"


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: Mapping[str, str | None] = {}  # None leaves a usual one out

    @classmethod
    def of(cls, result: ExecutionResult) -> Self:
        """GitHub puts an error's type beside its message."""
        errors = [
            {**e.formatted, "type": (e.extensions or {}).get("type")} for e in result.errors or ()
        ]
        return cls({"data": result.data, **({"errors": errors} if errors else {})})


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # many sessions connect at once
    block_on_close = False


class FakeGitHub:
    token = "made-up-token-for-the-sandbox"

    def __init__(self) -> None:
        self.repositories: dict[str, Repository] = {}
        self.accounts = {self.token: VIEWER}  # logins, by token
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
        return self.repositories.setdefault(name.lower(), Repository(name))

    def respond(self, line: str, authorization: str, payload: bytes) -> Response | None:
        """`line` has the method and the path. None drops the connection."""
        sent = json.loads(payload)
        with self._turn:
            view = View(self.repositories, self.accounts, VIEWER, self.skew)
            root = query_root(view) | mutation_root(view)
            return Response.of(
                graphql_sync(_schema(), sent["query"], root, variable_values=sent["variables"])
            )


@cache
def _schema() -> GraphQLSchema:
    return build_schema(SCHEMA.read_text(encoding="utf-8"))


def _handler(github: FakeGitHub) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # the client gave up, or was killed
                super().handle()

        def do_POST(self) -> None:
            size = int(self.headers.get("Content-Length", 0))
            line, token = f"{self.command} {self.path}", self.headers.get("Authorization", "")
            payload = self.rfile.read(size)
            if len(payload) < size or (response := github.respond(line, token, payload)) is None:
                self.close_connection = True
                return
            body = response.body
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response_only(response.status)
            usual = {
                "Content-Type": "application/json",
                "Content-Length": str(len(data)),
                "Date": self.date_time_string(time.time() + github.skew),
                "X-GitHub-Request-Id": "0",
            }
            for name, value in {**usual, **response.headers}.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def do_GET(self) -> None:
            self.do_POST()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
