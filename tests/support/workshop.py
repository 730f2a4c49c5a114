"""A desk whose checkout has a commit, a Makefile of checks, and a real bare remote."""

import os
import shutil
import subprocess
import uuid

from tests.support.desk import REPO

MAKEFILE = "test:\n\t@! grep -qs broken app.py\nlint:\n\t@true\n"
_LONG_AGO = "2020-01-01T00:00:00Z"
_WHO = {
    f"GIT_{role}_{what}": value
    for role in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


class Workshop:
    """Does what the model would. With a `script`, that also goes into the transcript."""

    def __init__(self, desk, script=None, bash_hooks=True):
        self.desk, self.script, self.bash_hooks = desk, script, bash_hooks

    def furnish(self):
        desk = self.desk
        desk.repo.remote = bare = desk.home / "remote.git"
        desk.env |= {"GH_REPO": REPO, **_WHO}
        (desk.project / "Makefile").write_text(MAKEFILE)
        (desk.project / "app.py").write_text("version = 0\n")
        self.sh(
            f"export GIT_COMMITTER_DATE={_LONG_AGO}; git init -q --bare -b main {bare}"
            f" && git remote set-url origin {bare} && git add . && git commit -qm First"
            " && git push -qu origin main"
        )
        return self

    def add_submodule(self):
        """`library`, with the file `lib.py` and a remote of its own. It is pushed to main."""
        bare = self.desk.home / "library.git"
        self.sh(
            f"git init -q --bare --template= -b main {bare}"
            " && git init -q --template= -b main library && cd library && echo 'size = 0' >lib.py"
            f" && git add . && git commit -qm Library && git remote add origin {bare}"
            f" && git push -qu origin main && cd .. && git submodule -q add {bare} library"
            " && git commit -qm 'Add the library' && git push -q"
        )

    def sh(self, line):
        """Something that no hook sees."""
        done = self._run(line)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def _run(self, line):
        desk, command = self.desk, ["bash", "-c", line]
        return subprocess.run(command, cwd=desk.cwd, env=desk.env, capture_output=True, text=True)

    def bash(self, line):
        """A Bash call, run for real."""
        code, call = self._run(line).returncode, {"tool_use_id": uuid.uuid4().hex}
        if self.bash_hooks and code:
            self.desk.bash(line, "PostToolUseFailure", error=f"Exit code {code}", **call)
        elif self.bash_hooks:
            self.desk.bash(line, tool_response={"stdout": ""}, **call)
        if self.script:
            self.script.bash(line, fails=bool(code))

    def write(self, text="version = 1", name="app.py"):
        (self.desk.cwd / name).write_text(f"{text}\n")
        if self.script:
            self.script.call("Edit", {"file_path": str(self.desk.cwd / name)})

    def commit(self, branch="", text="version = 1", name="app.py", push=False):
        self.write(text, name)
        steps = [f"git checkout -qB {branch}"] * bool(branch)
        steps += [f"git add {name}", f"git commit -qm '{text}'"]
        steps += ["git push -q origin HEAD"] * push
        return self.sh(" && ".join([*steps, "git rev-parse HEAD"]))

    def begin(self, count=1):
        """Open issues and a session, and start the first."""
        issues = self.desk.open(count)
        self.desk.start()
        self.update(1, "in_progress")
        return issues[0] if count == 1 else issues

    def update(self, task, status):
        said = self.desk.update(task, status, background=False)
        if self.script:
            call = {"taskId": str(task), "status": status}
            self.script.call("TaskUpdate", call, {"success": True})
        return said

    def finish(self, task=1):
        self.update(task, "completed")
        return self.desk.stop()

    def in_worktree(self, session, folder=None):
        """Another session, in a worktree and on a branch of its own."""
        folder = folder or self.desk.home / session
        self.sh(f"git worktree add -q -b {session} {folder} main")
        return Workshop(self.desk.other(session, folder))

    def kept_refs(self):
        """One name for each piece of work that git is kept from collecting."""
        refs = self.sh("git for-each-ref --format='%(refname)' refs/tasksync").split()
        return {os.path.dirname(ref) for ref in refs}

    def spy_on_git(self):
        """Returns a function that gives git's command lines since it was last called."""
        folder, real = self.desk.home / "spy", shutil.which("git")
        folder.mkdir()
        (log := folder / "log").touch()
        (folder / "git").write_text(f'#!/bin/sh\necho "$*" >>{log}\nexec {real} "$@"\n')
        (folder / "git").chmod(0o755)
        self.desk.env["PATH"] = f"{folder}:{self.desk.env['PATH']}"

        def taken():
            lines = log.read_text().splitlines()
            log.write_text("")
            return lines

        return taken
