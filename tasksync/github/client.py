"""One request to GitHub: deadlines, pacing, and an explanation for each way of failing."""

import json
import re
import threading
import time
from collections.abc import Awaitable, Callable, Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Self, TypeVar, cast
from urllib.parse import urljoin, urlsplit

import aiohttp
import anyio
from anyio.from_thread import start_blocking_portal
from gql import GraphQLRequest
from gql.transport.aiohttp import AIOHTTPTransport
from gql.transport.exceptions import TransportError, TransportProtocolError

from tasksync.errors import TRY_AGAIN, Denied, Overloaded, Refused, TasksyncError, Unreachable
from tasksync.github import backoff, hosts, network
from tasksync.github.backoff import Backoff, Hurry
from tasksync.github.documents import Answer
from tasksync.system.surroundings import why_no_graphql
from tasksync.text import incoming, screen

T = TypeVar("T")

MAX_REPLY = 64 * 2**20  # a full page of the largest bodies is 26 MB
REQUEST_SECONDS = 15  # GitHub itself gives up at 10
WRITE_GAP = 1.0
WRITES_A_MINUTE = 60  # GitHub allows 80

_FAIR_CHANCE = 2.0  # a request that had fewer seconds says nothing about the host
_REST_ANSWERS = (201, 204, 301, 302, 307, 400, 403, 404, 409, 410, 422)  # beside 200


class _Rejected(Denied):
    """GitHub does not know the token."""


class Client:
    """A failed request is never sent again from here, except once with a renewed token."""

    _writing, _wrote_at = threading.Lock(), 0.0  # shared by this process's clients

    def __init__(self, host: str, deadline: float, hurry: Hurry, *, remember: bool) -> None:
        self.host, self.deadline = host, deadline
        self.clock_offset = 0.0  # how far GitHub's clock is ahead of this machine's
        self.was_slow = False  # a request that had a fair chance timed out
        self.hurry = hurry
        self._remember = remember  # a dry run leaves no back-off behind
        self._token, self.token_source = hosts.token(host)
        self._proxy = network.proxy_for(url := hosts.endpoint(host))
        self._headers: Mapping[str, str] = {}
        self._transport = AIOHTTPTransport(
            url,
            headers={"User-Agent": "tasksync"},
            ssl=network.certificates() if url.startswith("https:") else True,
            ssl_close_timeout=0,
            client_session_args={"middlewares": (self._judge,), "response_class": _Bounded},
        )

    @property
    def _account(self) -> str:
        return backoff.account_of(self._token)

    def __enter__(self) -> Self:
        # The event loop has a thread of its own, so that all the callers can be plain functions.
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._portal.call(self._transport.connect)
            stack.callback(self._portal.call, self._transport.close)
            self._close = stack.pop_all().__exit__
        return self

    def __exit__(self, *error: Any) -> None:
        self._close(*error)

    def read(self, request: GraphQLRequest) -> Answer:
        return self._send(partial(self._graphql, request))

    def write(self, request: GraphQLRequest) -> Answer:
        """Every mutation goes out here, so no title or body gets round the screen."""
        request.variable_values = {
            name: screen.screened(value) if name.startswith(("title", "body")) else value
            for name, value in (request.variable_values or {}).items()
        }
        with self._turn_to_write():
            return self.read(request)

    def rest(self, path: str, body: Mapping[str, Any] | None = None) -> bytes | None:
        """GET, or POST if there is a body. None if GitHub has no such thing, or refuses a GET."""
        with nullcontext() if body is None else self._turn_to_write():
            return self._send(partial(self._rest, path, body))

    def said(self, error: Mapping[str, Any]) -> str:
        """GitHub's words for an error, made safe to show."""
        words = screen.screened(str(error.get("message")))
        return incoming.line(words, 200).rstrip(".")

    def _book_a_write(self) -> bool:
        with backoff.editing(self.host) as state:
            now = time.time()
            recent = tuple(at for at in state.writes if 0 <= now - at < 60 * WRITE_GAP)
            if len(recent) >= WRITES_A_MINUTE:
                return False
            backoff.save(self.host, state._replace(writes=(*recent, now)))
        return True

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        with self._writing:
            self._wait_to_write()
            yield

    def _wait_to_write(self) -> None:
        """A process's writes begin a second apart. All processes share one allowance."""
        while time.monotonic() < Client._wrote_at + WRITE_GAP or not self._book_a_write():
            if time.monotonic() > self.deadline:
                raise Unreachable(f"There was no time left to write to GitHub. {TRY_AGAIN}")
            time.sleep(0.02)
        Client._wrote_at = time.monotonic()

    def _send(self, exchange: Callable[[], Awaitable[T]]) -> T:
        state = backoff.load(self.host)
        state.check(self._account, self.hurry)
        try:
            answer = self._portal.call(self._in_time, exchange)
        except _Rejected:  # GitHub has done nothing, so even a write may be sent again
            if not self._take_new_token():
                raise
            answer = self._portal.call(self._in_time, exchange)
        if state.strikes:
            self._note(Backoff.answered)
        return answer

    def _take_new_token(self) -> bool:
        """Another thread may have renewed it already."""
        if self.token_source != hosts.COMMAND:
            return False
        is_new = hosts.token(self.host)[0] != self._token or hosts.renew_token(self.host)
        self._token, self.token_source = hosts.token(self.host)
        return is_new

    async def _in_time(self, exchange: Callable[[], Awaitable[T]]) -> T:
        allowed = min(REQUEST_SECONDS, self.deadline - time.monotonic())
        try:
            with anyio.fail_after(allowed):
                return await exchange()
        except TimeoutError:
            if allowed >= _FAIR_CHANCE:
                self.was_slow = True
                self._note(lambda state: state.timed_out(self.hurry))
            raise backoff.too_slow() from None
        except (TransportError, aiohttp.ClientError) as error:
            # Never chained: the cause's repr holds the request's headers, and so the token.
            raise self._explain(error) from None

    def _options(self) -> dict[str, Any]:
        # On the request, never the session: aiohttp hands a session's token to the proxy.
        headers = {"Authorization": f"Bearer {self._token}"}
        proxy = self._proxy and self._proxy.url
        return {"headers": headers, "allow_redirects": False, "proxy": proxy}

    async def _rest(self, path: str, body: Mapping[str, Any] | None) -> bytes | None:
        session = cast(aiohttp.ClientSession, self._transport.session)
        url, method = f"{hosts.rest_endpoint(self.host)}/{path}", "GET" if body is None else "POST"
        judge = partial(self._judge, expected=_REST_ANSWERS)
        options: dict[str, Any] = {"json": body, "middlewares": (judge,), **self._options()}
        response = await session.request(method, url, **options)
        if (moved := _moved_to(response)) and urlsplit(moved)[:2] == urlsplit(url)[:2]:
            response = await session.request(method, moved, **options)  # It has been renamed.
        if (moved := _moved_to(response)) and body is None:
            # A job's log is on another host, which must not see the token or set our back-off.
            proxy = network.proxy_for(moved)
            response = await session.get(moved, proxy=proxy.url if proxy else None, middlewares=())
        content = await response.read()
        if body is not None and response.status >= 300 and response.status != 404:
            raise Refused(f"GitHub refused a write to {path}: {self._words_in(content)}")
        return content if response.status < 300 else None

    async def _graphql(self, request: GraphQLRequest) -> Answer:
        sent_at = time.time()
        result = await self._transport.execute(request, extra_args=self._options())
        errors: Any = result.errors or []
        if not isinstance(result.data, dict | None) or not all(isinstance(e, dict) for e in errors):
            raise self._explain(TransportProtocolError())
        if any(map(_is_rate_limit, errors)):
            raise self._back_off()
        return Answer(result.data or {}, errors, sent_at)

    async def _judge(
        self,
        request: aiohttp.ClientRequest,
        send: aiohttp.ClientHandlerType,
        expected: Container[int] = (),
    ) -> aiohttp.ClientResponse:
        """Look at the status before gql does, since gql drops the body of a refusal."""
        sent_at = time.time()
        response = await send(request)
        self._headers, status = response.headers, response.status
        self._read_the_clock(sent_at)
        body = await response.read()
        if status == 200:
            return response
        spent = self._headers.get("x-ratelimit-remaining") == "0" or "retry-after" in self._headers
        if status == 429 or (status == 403 and (spent or b"rate limit" in body.lower())):
            raise self._back_off()
        if status in expected:
            return response
        source = self.token_source
        if status == 401:
            remedy = "Run `gh auth login`."
            if source in screen.TOKEN_VARIABLES:
                remedy = f"Replace {source}, or `unset {source}` to use gh's login."
            elif source == hosts.COMMAND:
                remedy = "Make that command print a valid one."
            raise _Rejected(
                f"{self.host} rejected the token from {source}; it may have expired. {remedy}"
            )
        if status == 403 and (closed := why_no_graphql()):
            raise Denied(f"{closed} Its proxy said: {self._words_in(body)}.")
        if status == 403 and "x-github-request-id" not in self._headers:
            raise Denied(
                f"A proxy or a firewall answered in place of {self.host} (HTTP 403): "
                f"{self._words_in(body)}. Whoever runs it can allow {request.url.path} there."
            )
        if status == 403:
            raise Denied(
                f"{self.host} refused the request (HTTP 403): {self._words_in(body)}. Check the "
                f"rights of the token from {source}."
            )
        if status == 407 and self._proxy:
            raise Unreachable(f"The proxy in {self._proxy.variable} wants a login. Add it there.")
        kind = Overloaded if status in (500, 502, 504) else Unreachable
        raise kind(f"GitHub answered HTTP {status}. {TRY_AGAIN}")

    def _words_in(self, body: bytes) -> str:
        """The message in a refusal, which may be JSON, a page or plain text."""
        text = body[:10_000].decode(errors="replace")
        with suppress(ValueError, KeyError, TypeError):
            text = str(json.loads(text)["message"])
        text = re.sub(r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>", " ", text)
        return self.said({"message": " ".join(text.split()) or "no reason was given"})

    def _read_the_clock(self, sent_at: float) -> None:
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(self._headers["date"]).timestamp()
            # The header has whole seconds, and was written while the request was under way.
            least, most = date - time.time(), date + 1 - sent_at
            # With the least, a doubt means one more read, or that a person's removal stands.
            self.clock_offset = 0 if least <= 0 <= most else least

    def _explain(self, error: TransportError | aiohttp.ClientError) -> TasksyncError:
        cause = error.__cause__ if isinstance(error, TransportError) else error
        if isinstance(cause, TasksyncError):
            return cause
        through = f" through the proxy in {self._proxy.variable}" if self._proxy else ""
        if isinstance(error, TransportProtocolError):
            return Unreachable(f"GitHub's answer{through} was not GraphQL. {TRY_AGAIN}")
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            return Unreachable(
                f"The certificate of {self.host}{through} is not trusted. Add your company's root "
                "certificate to the system's store, or name its file in SSL_CERT_FILE."
            )
        if isinstance(cause, aiohttp.ClientHttpProxyError):  # its text has the proxy's password
            detail = self.said({"message": f"it answered HTTP {cause.status} {cause.message}"})
        elif isinstance(cause, aiohttp.InvalidURL):
            detail = "the address is not a URL"
        else:
            detail = self.said({"message": str(cause) or type(cause).__name__})
        return Unreachable(
            f"Cannot reach GitHub{through}: {detail}. Check the network. {TRY_AGAIN}"
        )

    def _back_off(self) -> TasksyncError:
        wait = backoff.load(self.host).next_pause()
        with suppress(KeyError, ValueError):
            if "retry-after" in self._headers:
                wait = int(self._headers["retry-after"])
            elif self._headers.get("x-ratelimit-remaining", "0") == "0":
                wait = int(self._headers["x-ratelimit-reset"]) - time.time() - self.clock_offset
        until = time.time() + min(wait, 3600)
        self._note(lambda state: state.limited(self._account, until))
        return backoff.rate_limited(until)

    def _note(self, change: Callable[[Backoff], Backoff]) -> None:
        if self._remember:
            with backoff.editing(self.host) as state:
                backoff.save(self.host, change(state))


class _Bounded(aiohttp.ClientResponse):
    """aiohttp has no limit on the size of a reply."""

    received: bytes | None = None

    async def read(self) -> bytes:
        if self.received is None:
            body = bytearray()
            async for chunk in self.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY:
                    self.close()
                    raise Unreachable(
                        f"GitHub's reply is over {MAX_REPLY >> 20} MB. Check any proxy."
                    )
            self.received = bytes(body)
        return self.received

    async def text(self, *_: Any, **__: Any) -> str:
        return (await self.read()).decode(errors="replace")

    async def json(self, **_: Any) -> Any:
        return json.loads(await self.read())


def _moved_to(response: aiohttp.ClientResponse) -> str:
    is_redirect = 300 <= response.status < 400
    return urljoin(str(response.url), response.headers.get("Location", "")) if is_redirect else ""


def _is_rate_limit(error: Mapping[str, Any]) -> bool:
    words = str(error.get("message")).lower()
    return str(error.get("type")).startswith("RATE_LIMIT") or any(
        phrase in words for phrase in ("rate limit", "submitted too quickly")
    )
