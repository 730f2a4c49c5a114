"""Download pictures, from GitHub's own hosts alone and with no token."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urljoin

import aiohttp
import anyio

from tasksync.errors import Unreachable
from tasksync.github import hosts, network

MOST_BYTES = 10 * 2**20

_SECONDS = 20
_ATTACHMENT_HOSTS = r"https://(private-)?user-images\.githubusercontent\.com/"
# The model's API refuses a picture whose name tells another format, and an address tells none.
_FORMATS = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF....WEBP",
}


class Download(NamedTuple):
    content: bytes = b""
    suffix: str = ""
    trouble: str = ""  # why there is no picture


def every(addresses: Mapping[str, str], host: str) -> dict[str, Download]:
    """What became of each address, under the same key."""
    found = {}

    async def one(session: aiohttp.ClientSession, key: str) -> None:
        try:
            found[key] = await _get(session, addresses[key], host)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            found[key] = Download(trouble="the download failed")

    async def together() -> None:
        timeout = aiohttp.ClientTimeout(total=_SECONDS)
        connector = aiohttp.TCPConnector(ssl=network.certificates())
        async with (
            aiohttp.ClientSession(timeout=timeout, connector=connector) as session,
            anyio.create_task_group() as group,
        ):
            for key in addresses:
                group.start_soon(one, session, key)

    if addresses:
        anyio.run(together)
    return found


async def _get(session: aiohttp.ClientSession, url: str, host: str, hops: int = 3) -> Download:
    own_origin = urljoin(hosts.endpoint(host), "/")
    if not (url.startswith(own_origin) or re.match(_ATTACHMENT_HOSTS, url)):
        return Download(trouble="not on a host of GitHub's attachments")
    try:
        proxy = network.proxy_for(url)
    except Unreachable as error:
        return Download(trouble=str(error))
    async with session.get(url, allow_redirects=False, proxy=proxy.url if proxy else None) as reply:
        if hops and 300 <= reply.status < 400:
            moved = urljoin(url, reply.headers.get("Location", ""))
            return await _get(session, moved, host, hops - 1)
        if reply.status != 200:
            return Download(trouble=f"GitHub answered HTTP {reply.status}")
        content = bytearray()
        async for chunk in reply.content.iter_any():
            content += chunk
            if len(content) > MOST_BYTES:
                return Download(trouble=f"over {MOST_BYTES >> 20} MB")
    for suffix, start in _FORMATS.items():
        if re.match(start, content):
            return Download(bytes(content), suffix)
    return Download(trouble="not PNG, JPEG, GIF or WebP")
