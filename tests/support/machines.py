"""Machines that share a bare remote and the fake GitHub, for `tasksync run`."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tasksync.git import own_repo
from tasksync.git.command import Git
from tasksync.git.remote import Remote
from tasksync.runner.lease_refs import Leases
from tests.support.desk import REPO, Desk
from tests.support.forker import UNHURRIED

# A stand-in for `claude -p`. It runs the script, in which `finish` completes the task.
AGENT = r"""#!/bin/sh
N=$(ls "$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID" | sed -n 's/\.json$//p')
echo "$N" >> "$SHARED/starts"; echo "$*" >> "$SHARED/args"; cat >> "$SHARED/prompt-$N"
TURN=$(grep -cx "$N" "$SHARED/starts")
finish() {
  sed -i 's/"status": *"in_progress"/"status": "completed"/' \
    "$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID/$N.json"
}
work() { echo more >> "file-$N"; finish; }
pause() { echo $$ > "$SHARED/up-$N"; until [ -e "$SHARED/go" ]; do sleep 0.05; done; }
REASON=completed; exec 3>&1
if [ -e "$SHARED/script-$N" ]; then . "$SHARED/script-$N" >> "$SHARED/said" 2>&1; else work; fi
echo '{"type": "result", "terminal_reason": "'$REASON'", "total_cost_usd": 0.25, "result": "Bye"}'
"""

_UNHURRIED_RUN = """
import signal, tasksync.__main__ as start, tasksync.github.client as client, tasksync.retry as retry
signal.signal(signal.SIGINT, signal.default_int_handler)
client.WRITE_GAP, client.REQUEST_SECONDS, retry.PAUSES = 0, 60, (0, 0)
start.main()
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def leases_through(git_dir, remote):
    return Leases(Remote(Git.of(git_dir, 120), remote))


def own_leases(parent, url, borrows=()):
    """The leases at this address, through a new repository, as each job has one."""
    own_repo.create(folder := tempfile.mkdtemp(dir=parent), borrows, [("core.bare", "true")])
    return leases_through(folder, url)


def with_fields(**fields):
    """A change to a lease's record."""
    return lambda record: record._replace(**fields)


def is_running(pid):
    try:
        return Path(f"/proc/{pid.strip()}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Machines:
    def __init__(self, folder, github, forker):
        self._folder, self.github, self._forker = folder, github, forker
        self.bare, self.shared = folder / "remote.git", folder / "shared"
        self.shared.mkdir()
        (self.shared / "claude").write_text(AGENT)
        (self.shared / "claude").chmod(0o755)
        self.bare.mkdir()
        self.git("init", "-q", "--bare", "-b", "main")
        self.first = self.machine("first")
        self.repo = self.first.repo
        self.repo.remote = self.bare

    def machine(self, name):
        desk = Desk(self._folder / name, self.github, self._forker)
        (temporary := self._folder / name / "tmp").mkdir()
        del desk.env["CLAUDE_PID"], desk.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"]
        desk.env |= UNHURRIED | {"GH_REPO": REPO, "SHARED": str(self.shared)}
        desk.env |= {"PATH": f"{self.shared}:{desk.env['PATH']}", "TMPDIR": str(temporary)}
        desk.env["TASKSYNC_RUN_SANDBOX"] = "false"  # The stand-in writes to the shared folder.
        desk.git("remote", "set-url", "origin", str(self.bare))
        if self.branches():
            desk.git("pull", "-q", "origin", "main")
        else:
            (desk.project / "README").write_text("Widgets\n")
            desk.git("add", ".")
            desk.git("commit", "-qm", "First")
            desk.git("push", "-q", "origin", "main")
        return desk

    def git(self, *arguments, cwd=None):
        return subprocess.check_output(["git", *arguments], cwd=cwd or self.bare, text=True).strip()

    def branches(self, cwd=None):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads", cwd=cwd).split()

    def leases(self):
        return {n: lease.record for n, lease in self.lease_keeper().every().items()}

    def lease_keeper(self):
        """The remote's leases, through a repository of the test's own."""
        return own_leases(self._folder, str(self.bare), [f"{self.bare}/objects"])

    def saved(self):
        """The numbers of the issues that have a saved ref on the remote."""
        refs = self.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/tasksync/saved")
        return sorted(map(int, refs.split()))

    def kept(self, number, on=None):
        """The local branches that hold work on this issue."""
        names = self.branches((on or self.first).project)
        return [name for name in names if name.startswith(f"tasksync/{number}-")]

    def commit(self, files, message="More"):
        """A maintainer pushes these files to main, from the first machine."""
        for name, text in files.items():
            (path := self.first.project / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.first.git("add", "--force", "--", *files)
        self.first.git("commit", "-qm", message)
        self.first.git("push", "-q", "origin", "main")

    def head(self, number):
        """The branch of the issue's one pull request."""
        (pr,) = [pr for pr in self.prs() if pr.head.startswith(f"tasksync/{number}-")]
        return pr.head

    def changed(self, ref):
        """Every file that any of its commits beyond main touches."""
        return set(self.git("log", "--format=", "--name-only", f"main..{ref}").split())

    def detail(self, number):
        """What the last run's row says."""
        return next(row["detail"] for row in self.last.json["issues"] if row["issue"] == number)

    def expire(self, number):
        """As if the lease's time had passed."""
        leases = self.lease_keeper()
        assert leases.change(leases.read(number), with_fields(expires=1))

    def script(self, number, text):
        (self.shared / f"script-{number}").write_text(text)

    def read(self, name):
        path = self.shared / name
        return path.read_text() if path.exists() else ""

    def starts(self):
        return list(map(int, self.read("starts").split()))

    def prs(self):
        return list(self.repo.pulls.values())

    def run(self, *arguments, on=None, code=0, **env):
        """The outcome of each issue. The whole answer is in `last`."""
        self.last = (on or self.first).run("run", "--json", *arguments, **env)
        assert self.last.code == code, self.last
        print(self.last.err)  # pytest shows this if the test fails
        return outcomes(self.last.out)

    @contextmanager
    def running(self, *arguments, until="up-1", **env):
        """A supervisor to signal, from when its agent has reached `pause`."""
        command = [sys.executable, "-c", _UNHURRIED_RUN, "run", "--json", *arguments]
        where = {"cwd": self.first.project, "env": self.first.env | env}
        with subprocess.Popen(command, stdout=subprocess.PIPE, **where) as process:
            try:
                wait_for(lambda: self.read(until) or process.poll() is not None)
                assert process.poll() is None
                yield process
            finally:
                process.kill()

    def let_go(self):
        (self.shared / "go").touch()


def outcomes(out):
    return {one["issue"]: one["outcome"] for one in json.loads(out or "{}").get("issues", ())}
