"""Run the command's entry point in a fork of a process that has already imported the stack.

Each run is still its own process, with its own environment and streams, at a tenth of the cost.
`pytest --cold` uses the installed command for every run instead.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


class Forker:
    def __init__(self):
        self._server = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"LANG": "C.UTF-8"},
            text=True,
        )

    def run(self, arguments, stdin, env, cwd):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "0").write_bytes(stdin)
            job = [arguments, env, str(cwd), folder]
            print(json.dumps(job), file=self._server.stdin, flush=True)
            code = int(self._server.stdout.readline())
            out, err = (Path(folder, name).read_bytes() for name in "12")
        return subprocess.CompletedProcess(arguments, code, out, err)

    def close(self):
        self._server.communicate()


def serve():
    import gc

    import tasksync.cli.app
    import tasksync.github.reads
    import tasksync.sync.publish
    from tasksync.github import documents, replies

    documents.stored("backlog")
    for model in (replies.RepositoryNode, replies.IssueNode, replies.Named):
        model.model_rebuild()
    gc.freeze()
    for line in iter(sys.stdin.readline, ""):
        if pid := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
            continue
        arguments, env, cwd, folder = json.loads(line)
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
