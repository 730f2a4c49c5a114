"""Commits in a real bare repository, each given as the files that it changes."""

import subprocess

from tasksync.git.command import Git


class History:
    def __init__(self, path):
        subprocess.run(["git", "init", "-q", "--bare", "--template=", path], check=True)
        self.git, self.length = Git.of(str(path)), 0

    def commit(self, files):
        """A text of None deletes the file, and a number makes it a submodule."""
        rows = ["commit refs/heads/main", "committer T <t@example.invalid> 0 +0000", "data 0"]
        rows += ["from refs/heads/main^0"] * bool(self.length)
        for path, text in files.items():
            if text is None:
                rows.append(f"D {path}")
            elif isinstance(text, int):
                rows.append(f"M 160000 {text:040d} {path}")
            else:
                rows += [f"M 644 inline {path}", f"data {len(text.encode())}", text]
        self.length += 1
        rows.insert(1, "mark :1")
        return self.git.text("fast-import", "--quiet", stdin="\n".join([*rows, "get-mark :1\n"]))
