"""A company's certificates and proxies. Every server here is the test's own, on loopback."""

import socket
import ssl
import subprocess
import threading

import pytest

from tests.support.github.server import FakeGitHub


@pytest.fixture
def certificate(tmp_path):
    path, key = tmp_path / "company.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", "/CN=Test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command.split(), *names, "-keyout", key, "-out", path], check=True, capture_output=True
    )
    return path, key


def test_ssl_cert_file_makes_a_company_certificate_trusted(desk, certificate):
    desk.open()
    secure, context = FakeGitHub(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    secure.repositories = desk.github.repositories
    secure._server.socket = context.wrap_socket(secure._server.socket, server_side=True)
    desk.env["GITHUB_GRAPHQL_URL"] = secure.url.replace("http:", "https:")
    with secure:
        said = desk.cli("list", code=3).err
        assert "is not trusted" in said and "SSL_CERT_FILE" in said
        for wrong in (desk.home / "missing.pem", certificate[1]):
            said = desk.cli("list", code=3, SSL_CERT_FILE=str(wrong)).err
            assert "Cannot read certificates from SSL_CERT_FILE" in said
        assert secure.requests == []
        assert "Issue 1" in desk.cli("list", SSL_CERT_FILE=str(certificate[0])).out


REPLIES = {
    "it is down": None,
    "it hangs up": b"",
    "it forbids": b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n",
    "it wants a login": b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n",
    "it is no proxy": b"SSH-2.0-OpenSSH\r\n\r\n",
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_proxy_that_fails_is_named_without_its_password(desk, name):
    def answer():
        with proxy.accept()[0] as connection:
            connection.recv(10_000)
            connection.sendall(REPLIES[name])

    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        if REPLIES[name] is not None:
            proxy.listen()
            threading.Thread(target=answer, daemon=True).start()
        address = f"http://me:hunter2@127.0.0.1:{proxy.getsockname()[1]}"
        desk.env |= {"GITHUB_GRAPHQL_URL": "https://github.invalid/", "HTTPS_PROXY": address}
        said = desk.cli("list", code=3).err
    assert "HTTPS_PROXY" in said and "hunter2" not in said


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("socks5://me:hunter2@127.0.0.1:{port}", "SOCKS"),
        ("http://me:hunter2@127.0.0.1:{port}x", "not a URL"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_named(desk, variable, address, words):
    port = desk.github.url.removesuffix("/graphql").rpartition(":")[2]
    env = {"GITHUB_GRAPHQL_URL": "https://github.invalid/", variable: address.format(port=port)}
    said = desk.cli("list", code=3, **env).err
    assert variable in said and words in said and "hunter2" not in said
