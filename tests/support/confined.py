"""A machine on which `tasksync run` has the real Claude Code and the real srt."""

import functools
import json
import shutil
import tempfile
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.claude_rig import Rig
from tests.support.desk import ROOT
from tests.support.machines import Machines

SRT = ROOT / "tests" / "node_modules" / ".bin" / "srt"
# These are looked up before a test scrubs PATH.
NODE, NPM = shutil.which("node"), shutil.which("npm")
# srt keeps loopback addresses from its proxy, and the tests' hosts have no other.
THROUGH_THE_PROXY = "NO_PROXY= no_proxy="


class Confined:
    """Its home, checkout, config folder and temporary folder lie apart, and outside /tmp.

    So each is hidden by a rule of its own, and `system` is a folder that no rule names.
    """

    def __init__(self, root, github, forker, claude, model):
        self.root, self.machines = root, Machines(root, github, forker)
        self.desk, self.tools = self.machines.first, root / "tools"
        self.home, self.system = root / "home", root / "system"
        for folder in (self.home, self.system, self.tools):
            folder.mkdir(exist_ok=True)
        for name, program in {"claude": claude, "srt": SRT, "node": NODE, "npm": NPM}.items():
            (self.tools / name).symlink_to(program)
        self.rig = Rig(claude, self.desk.home.parent, model)
        self.desk.env = self.rig.env | self.desk.env | {"HOME": str(self.home)}
        del self.desk.env["TASKSYNC_RUN_SANDBOX"]
        self.put_on_path(self.tools)
        self.temp = Path(self.desk.env["TMPDIR"])

    def put_on_path(self, folder):
        self.desk.env["PATH"] = f"{folder}:{self.desk.env['PATH']}"

    def settings(self, verify="true", **run):
        lines = [f"{name} = {json.dumps(value)}" for name, value in run.items()]
        head = [f"verify = {json.dumps(verify)}", "[run]"]
        self.desk.settings("\n".join(head + lines))

    def push(self, files):
        write(self.desk.project, files)
        self.desk.git("add", "-f", ".")
        self.desk.git("commit", "-qm", "Add files")
        self.desk.git("push", "-q", "origin", "main")

    def delivered(self):
        """The paths that the latest pull request changes."""
        branch = self.machines.prs()[-1].head
        return self.machines.git("diff", "--name-only", f"main...{branch}").split()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)


@contextmanager
def short_folder():
    """A socket's path has a limit that pytest's folders pass."""
    with tempfile.TemporaryDirectory(prefix="", dir="/var/tmp") as folder:
        yield Path(folder).resolve()


@contextmanager
def serving(folder, address="127.0.0.1"):
    """A file server on loopback. It has its address in `host`, and what was asked in `asked`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer((address, 0), handler) as server:
        server.asked, server.host = [], f"{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
