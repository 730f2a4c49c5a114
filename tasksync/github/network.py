"""A company's network: its proxy and its certificates."""

import os
import ssl
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from tasksync.errors import Unreachable


class Proxy(NamedTuple):
    url: str
    variable: str


def proxy_for(url: str) -> Proxy | None:
    """aiohttp's `trust_env` would do this, but it also reads ~/.netrc and then rejects tokens."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    if not (proxy := getproxies().get(parts.scheme)):
        return None
    variable = f"{parts.scheme}_proxy"
    variable = variable if os.environ.get(variable) else variable.upper()
    scheme = proxy.partition("://")[0].lower() if "://" in proxy else ""
    if scheme not in ("", "http", "https"):
        kind = "a SOCKS proxy" if scheme.startswith("socks") else "not an HTTP proxy"
        raise Unreachable(
            f"{variable} is {kind}, which tasksync cannot use. Set it to an http:// proxy, or add "
            f"{parts.hostname} to NO_PROXY."
        )
    return Proxy(proxy if scheme else f"http://{proxy}", variable)


def certificates() -> ssl.SSLContext:
    """The system's store, and whatever SSL_CERT_FILE adds."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if path := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise Unreachable(
                f"Cannot read certificates from SSL_CERT_FILE ({path}): {error.strerror}. Point it "
                "at a PEM file, or unset it."
            ) from None
    return context
