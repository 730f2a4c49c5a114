"""A clone of the scratch repository."""

from tasksync.git.command import STAND_IN_AUTHOR, Git


class Clone:
    def __init__(self, folder, url, prefix):
        """`prefix` begins the name of each branch and file that the test makes."""
        Git(str(folder.parent), seconds=120).read("clone", "-q", "--", url, str(folder))
        self.folder, self.git_dir, self.prefix = folder, f"{folder}/.git", prefix
        self.git = Git(str(folder), STAND_IN_AUTHOR, seconds=120)
        self.start = self.git.text("rev-parse", "HEAD")
        self.file = f"{prefix}.txt"

    def commit(self, text, onto=None):
        self.git.read("checkout", "-q", "--detach", onto or self.start)
        (self.folder / self.file).write_text(f"{text}\n")
        self.git.read("add", self.file)
        self.git.read("commit", "-qm", "Contract test")
        return self.git.text("rev-parse", "HEAD")

    def push(self, name, commit):
        """Returns the branch's full name. With no commit, deletes it."""
        branch = f"{self.prefix}/{name}"
        self.git.read("push", "-q", "origin", f"{commit}:refs/heads/{branch}")
        return branch

    def listed(self, pattern):
        rows = self.git.text("ls-remote", "origin", pattern).splitlines()
        return {ref: oid for oid, ref in map(str.split, rows)}

    def delete(self, pattern):
        if refs := self.listed(pattern):
            self.git.read("push", "-q", "origin", *(f":{ref}" for ref in refs))
