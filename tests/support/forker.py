"""Run the command's entry point in a fork of a process that has already imported the stack.

Each run is still its own process, with its own environment and streams, at a tenth of the cost.
`pytest --cold` uses the installed command for every run instead. Threads may run several at once.
"""

import gc
import importlib
import json
import os
import pkgutil
import re
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# With this in its environment a run has no pause between writes, and a hook has a minute. So a
# test that counts what happened does not depend on how busy the machine is.
UNHURRIED = {"FORKER_UNHURRIED": "1"}


class Forker:
    def __init__(self, script=__file__):
        """`script` calls `serve`."""
        self._server = subprocess.Popen(
            [sys.executable, "-P", script],
            stdin=subprocess.PIPE,
            env={"LANG": "C.UTF-8"},
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._server.stdout.readline(), "tasksync cannot be imported"
        self._turn = threading.Lock()

    def run(self, arguments, stdin, env, cwd):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "0").write_bytes(stdin)
            job = [arguments, env, str(cwd), folder]
            os.mkfifo(ended := Path(folder, "code"))
            with self._turn:
                assert self._server.poll() is None
                print(json.dumps(job), file=self._server.stdin, flush=True)
            code = int(ended.read_text())
            out, err = (Path(folder, name).read_bytes() for name in "12")
        return subprocess.CompletedProcess(arguments, code, out, err)

    def close(self):
        """Its output is not read to the end, since a run that hangs would keep that open."""
        self._server.stdin.close()
        self._server.wait()
        self._server.stdout.close()


def warm_up():
    """Do once what every run would do again: imports, parsing queries and building models."""
    import anyio
    import pydantic
    from typer.main import get_command

    import tasksync

    for module in pkgutil.walk_packages(tasksync.__path__, "tasksync."):
        if not module.name.startswith(("tasksync.fake_github", "tasksync.cli.demo")):
            importlib.import_module(module.name)
    from tasksync.cli import app, results
    from tasksync.github import documents, replies

    dict(get_command(app.app).commands)
    anyio.run(anyio.sleep, 0)
    for query in Path(tasksync.__path__[0], "queries").iterdir():
        if re.search(r"^(query|mutation) ", query.read_text(), re.MULTILINE):
            documents.single((query.stem, {}))
    documents.batch([("lookup", {})])
    for module in (replies, results):
        for kind in vars(module).values():
            if isinstance(kind, type) and pydantic.BaseModel in kind.__mro__[1:]:
                kind.model_rebuild()
    gc.freeze()


def serve():
    from tasksync import retry
    from tasksync.events import syncing
    from tasksync.github import client

    warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    for line in iter(sys.stdin.readline, ""):
        if os.fork():
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        arguments, env, cwd, folder = json.loads(line)
        if pid := os.fork():
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            Path(folder, "code").write_text(str(code))
            os._exit(0)
        if UNHURRIED.items() <= env.items():
            client.WRITE_GAP, client.REQUEST_SECONDS = 0, 60
            retry.PAUSES = (0, 0)
            syncing._SECONDS.update(pull=60, push=60)
        for fd in range(3):
            os.dup2(os.open(f"{folder}/{fd}", os.O_RDWR | os.O_CREAT), fd)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv = ["tasksync", *arguments]
        try:
            import tasksync.__main__

            tasksync.__main__.main()
        except SystemExit as stop:
            sys.stdout.flush()
            os._exit(stop.code or 0)


if __name__ == "__main__":
    serve()
