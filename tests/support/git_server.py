"""Bare repositories behind HTTP on loopback, for whoever has one of the passwords."""

import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class GitServer(ThreadingHTTPServer):
    def __init__(self, bare, passwords):
        """It serves `bare` and the repositories beside it."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.passwords, self.offered = bare.parent, set(passwords), []
        self.large_files = {}  # by their hashes
        self.url = f"http://127.0.0.1:{self.server_port}/{bare.name}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if password := login.decode().partition(":")[2]:
            self.server.offered.append(password)
        if password not in self.server.passwords:
            self._answer(401, 'WWW-Authenticate: Basic realm="git"', b"")
            return
        path, _, query = self.path.partition("?")
        if "/info/lfs/" in path:
            self._serve_lfs(path, body)
            return
        env = {
            "PATH": "/usr/bin:/bin",
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        out = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        headers, _, content = out.partition(b"\r\n\r\n")
        self._answer(200, headers.decode(), content)

    do_GET = do_PUT = do_POST

    def _serve_lfs(self, path, body):
        objects, (folder, _, name) = self.server.large_files, path.rpartition("/")
        if name == "batch":
            asked, url = json.loads(body), f"http://{self.headers['Host']}{folder}"
            for wanted in asked["objects"]:
                wanted["actions"] = {asked["operation"]: {"href": f"{url}/{wanted['oid']}"}}
            self._answer(200, "Content-Type: application/json", json.dumps(asked).encode())
        elif self.command == "PUT":
            objects[name] = body
            self._answer(200, "", b"")
        else:
            self._answer(200 if name in objects else 404, "", objects.get(name, b""))

    def _answer(self, status, headers, content):
        self.send_response(status)
        for header in (*headers.splitlines(), f"Content-Length: {len(content)}"):
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
