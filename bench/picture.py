"""Draw the README's picture from the real commands: `make picture`."""

import re
import subprocess
import sys
import tempfile
from io import StringIO
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bench.workplace import checkout, environment
from tests.support.github.server import FakeGitHub

TITLES = (
    "Parse the config file",
    "Validate the settings",
    "Document the options",
    "Retry failed uploads",
    "Drop the legacy exporter",
)

if __name__ == "__main__":
    console = Console(record=True, width=80, file=StringIO())
    with tempfile.TemporaryDirectory() as home, FakeGitHub() as github:
        repo = github.repository("acme/widgets")
        repo.add_label("in-progress")
        parse, validate, document, retry, legacy = map(repo.open, TITLES)
        validate.blockers.append(parse)
        document.blockers.append(validate)
        retry.comment("Only on 5xx, please.")
        folder = checkout(Path(home, "work"), repo.name)
        looks = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"}
        env = environment(Path(home), github) | looks | {"CLAUDE_CODE_SESSION_ID": "93ddb559"}

        def run(words: str) -> str:
            command = [sys.executable, "-P", "-m", "tasksync", *words.split()]
            return subprocess.check_output(command, cwd=folder, env=env, encoding="utf-8")

        def show(words: str) -> None:
            console.print(Text.assemble(("$ ", "green"), (f"tasksync {words}", "bold")))
            console.print(Text.from_ansi(run(words).rstrip()), end="\n\n")

        run("start 1")
        show("list")
        show("graph")
        run("done 1")
        run("done 4")
        retry.pulls[9] = "OPEN"
        legacy.close("NOT_PLANNED")
        repo.open("Cache the avatars")
        show("sync --dry-run")
    svg = console.export_svg(title="tasksync")
    # The fonts that rich names are on a CDN, which GitHub does not load for a picture.
    Path(sys.argv[1]).write_text(re.sub(r"(?s)@font-face \{.*?\}", "", svg), encoding="utf-8")
