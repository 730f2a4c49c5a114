"""One request to GitHub: deadlines, pacing, and an explanation for each way of failing."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import anyio
from gql import GraphQLRequest
from gql.transport.aiohttp import AIOHTTPTransport
from gql.transport.exceptions import TransportError, TransportProtocolError

from tasksync.errors import Denied, Overloaded, TasksyncError, Unreachable
from tasksync.github import backoff, hosts
from tasksync.text import incoming, outgoing

MAX_REPLY = 64 * 2**20  # a full page of the largest bodies is 26 MB
REQUEST_SECONDS = 15  # GitHub itself gives up at 10
WRITE_GAP = 1.0

_FAIR_CHANCE = 2.0  # a request that had fewer seconds says nothing about the host
_AGAIN = "Try again later with `tasksync sync`."


class Answer(NamedTuple):
    data: dict[str, Any]
    errors: list[dict[str, Any]]


class Client:
    """Connects at the first request. A failed request is never sent again from here."""

    def __init__(
        self, host: str, *, patience: float, in_a_hurry: bool = False, remember: bool = True
    ) -> None:
        self.host = host
        self.deadline = time.monotonic() + patience
        self._in_a_hurry = in_a_hurry
        self._remember = remember  # a dry run leaves no back-off behind
        self._transport: AIOHTTPTransport | None = None
        self._token = ""
        self._headers: Mapping[str, str] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._transport:
            await self._transport.close()

    async def read(self, request: GraphQLRequest) -> Answer:
        state = backoff.load(self.host)
        state.check(in_a_hurry=self._in_a_hurry)
        answer = await self._exchange(request)
        if state.strikes:
            self._note(limited_until=0, slow_until=0, strikes=0)
        return answer

    async def write(self, request: GraphQLRequest) -> Answer:
        """Writes to a host go one at a time and a second apart, across processes too."""
        while 0 < (pause := backoff.load(self.host).wrote_at + WRITE_GAP - time.time()) < 30:
            if time.monotonic() > self.deadline:
                raise Unreachable(f"There was no time left to write to GitHub. {_AGAIN}")
            await anyio.sleep(min(pause, 0.1))
        # Book a few seconds for the request itself; few enough not to matter if we are killed.
        self._note(wrote_at=time.time() + 3 * WRITE_GAP)
        try:
            return await self.read(request)
        finally:
            self._note(wrote_at=time.time())

    def said(self, error: Mapping[str, Any]) -> str:
        """GitHub's words for an error, made safe to show."""
        return incoming.line(outgoing.redact(str(error.get("message")), [self._token]), 200).rstrip(
            "."
        )

    async def _exchange(self, request: GraphQLRequest) -> Answer:
        transport = await self._connected()
        # On the request, never the session: aiohttp hands a session's token to the proxy.
        headers = {"Authorization": f"Bearer {self._token}"}
        options = {"headers": headers, "allow_redirects": False, "proxy": _proxy_for(transport.url)}
        allowed = min(REQUEST_SECONDS, self.deadline - time.monotonic())
        try:
            with anyio.fail_after(allowed):
                result = await transport.execute(request, extra_args=options)
        except TimeoutError:
            if allowed >= _FAIR_CHANCE:
                state = backoff.load(self.host)
                self._note(slow_until=time.time() + state.next_pause(), strikes=state.strikes + 1)
            raise backoff.too_slow() from None
        except TransportError as error:
            # Never chained: the cause's repr holds the request's headers, and so the token.
            raise self._explain(error) from None
        errors: Any = result.errors or []
        if not isinstance(result.data, dict | None) or not all(isinstance(e, dict) for e in errors):
            raise self._explain(TransportProtocolError())
        if any(map(_is_rate_limit, errors)):
            raise self._back_off()
        return Answer(result.data or {}, errors)

    async def _connected(self) -> AIOHTTPTransport:
        if self._transport is None:
            self._token, _ = hosts.token(self.host)
            self._transport = AIOHTTPTransport(
                hosts.endpoint(self.host),
                headers={"User-Agent": "tasksync"},
                ssl_close_timeout=0,
                client_session_args={"middlewares": (self._judge,), "response_class": _Bounded},
            )
            await self._transport.connect()
        return self._transport

    async def _judge(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Look at the status before gql does, since gql drops the body of a refusal."""
        response = await send(request)
        self._headers, status = response.headers, response.status
        body = await response.read()
        if status == 200:
            return response
        spent = self._headers.get("x-ratelimit-remaining") == "0" or "retry-after" in self._headers
        if status == 429 or (status == 403 and (spent or b"rate limit" in body.lower())):
            raise self._back_off()
        if status == 401:
            raise Denied(
                f"{self.host} rejected the token; it may have expired. Run `gh auth login`, or "
                "replace the token in the environment."
            )
        if status == 403:
            raise Denied(f"{self.host} refused the request (HTTP 403). Check the token's rights.")
        kind = Overloaded if status in (500, 502, 504) else Unreachable
        raise kind(f"GitHub answered HTTP {status}. {_AGAIN}")

    def _explain(self, error: TransportError) -> TasksyncError:
        if isinstance(cause := error.__cause__, TasksyncError):
            return cause
        if isinstance(error, TransportProtocolError):
            return Unreachable(f"GitHub's answer was not GraphQL. Check any proxy. {_AGAIN}")
        detail = self.said({"message": str(cause) or type(cause).__name__})
        return Unreachable(f"Cannot reach GitHub: {detail}. Check the network. {_AGAIN}")

    def _back_off(self) -> TasksyncError:
        state = backoff.load(self.host)
        until = time.time() + state.next_pause()
        with suppress(KeyError, ValueError):
            if "retry-after" in self._headers:
                until = time.time() + min(int(self._headers["retry-after"]), 3600)
            elif self._headers.get("x-ratelimit-remaining", "0") == "0":
                until = min(int(self._headers["x-ratelimit-reset"]), time.time() + 3600)
        self._note(limited_until=until, strikes=state.strikes + 1)
        return backoff.rate_limited(until)

    def _note(self, **changes: Any) -> None:
        if self._remember:
            backoff.save(self.host, backoff.load(self.host)._replace(**changes))


class _Bounded(aiohttp.ClientResponse):
    """aiohttp has no limit on the size of a reply."""

    async def read(self) -> bytes:
        if self._body is None:
            body = bytearray()
            async for chunk in self.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY:
                    self.close()
                    raise Unreachable(
                        f"GitHub's reply is over {MAX_REPLY >> 20} MB. Check any proxy."
                    )
            self._body = bytes(body)
        return self._body


def _is_rate_limit(error: Mapping[str, Any]) -> bool:
    words = str(error.get("message")).lower()
    return str(error.get("type")).startswith("RATE_LIMIT") or any(
        phrase in words for phrase in ("rate limit", "submitted too quickly")
    )


def _proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would do this, but it also reads ~/.netrc and then rejects tokens."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
