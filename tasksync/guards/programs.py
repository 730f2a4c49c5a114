"""What well-known programs do, judged by their words alone. Pure."""

import re
from collections.abc import Sequence

Words = Sequence[str]

BLIND_SPOTS = (
    "paths and commands held in variables",
    "shell functions, aliases and `eval`",
    "what make targets, package scripts and compiled programs do",
    "code that writes through a library or a computed path",
)

_WRAPPERS = (
    r"(sudo|env|time|nice|nohup|exec|xargs|xvfb-run|npx|bunx|uvx|timeout|command(?! -[vV])"
    r"|(uv|poetry|pipenv|pdm|hatch|rye|pixi|coverage) run|(bundle|pnpm|npm|yarn) exec"
    r"|python[\d.]* (-[A-Za-z] )*-m)( |$)"
)
_VALUED_OPTIONS = ("--with", "--python", "--extra", "--group", "--directory", "--project", "-u")
_GOALS = (
    r"(\S*[:_-])?(tests?|check|lint|build|verify|typecheck|compile|ci|e2e|spec|unit)([:_-]\S*)?"
)
_VERIFIERS = (
    r"(py\.?test|unittest|tox|nox|mypy|pyright|pylint|flake8|py_compile|compileall|jest|vitest"
    r"|mocha|ava|tsc|eslint|stylelint|rspec|rubocop|phpunit|phpstan|ctest|shellcheck|bats|prove"
    r"|golangci-lint|staticcheck|actionlint|ninja|gcc|g\+\+|clang|javac|rustc|xcodebuild"
    r"|(run[_-])?(tests?|checks?|lint|build|verify|ci)\.\w+|run[_-]?tests"
    r"|\S*_test\.\w+|test_\S+\.\w+"
    r"|ruff check|(ruff format|black|prettier|cargo fmt) .*--check|pre-commit run"
    r"|cmake --build|node --test|manage\.py (test|check)|playwright test|cypress run"
    r"|(biome|astro) (check|lint|ci)"
    r"|(cargo( \+\S+)?|go) (clippy|vet|nextest)|(docker|vite|next|zig|swift) build"
    r"|terraform validate|mvnw? (\S+ )*(package|install)|gradlew? (\S+ )*assemble\S*|npm t"
    r"|(make|just|task|rake|npm|pnpm|yarn|bun|deno|cargo|go|dotnet|mvnw?|gradlew?|mix|swift|bazel"
    rf"|sbt|stack|cabal|composer|flutter|dart|zig|turbo|nx|rails) (\S+ ){{0,6}}{_GOALS})( |$)"
    r"|make( -\S+( \d+)?)*( all)?$"
)
_NOT_A_RUN = (
    r" (--version|--help|--collect-only|--co|--dry-run)( |$)"
    r"|^\S+ (install|add|get) |^make (.* )?-n\b"
)
_REWRITERS = (
    r"(ruff format|black|isort|cargo fmt|rustfmt|go fmt|patch)( |$)(?!.*--(check|diff|dry-run))"
    r"|(ruff|eslint|prettier|biome|stylelint) .*--(fix|write)( |$)|(gofmt|prettier) (\S+ )*-w"
)
_GIT_CHANGES_FILES = (
    r"(apply(?!.* --(check|stat))|am|cherry-pick|revert|merge|rebase|pull|mv|rm(?!.* --cached)"
    r"|restore(?!.* --staged)|reset.* --hard|checkout.* --|stash (pop|apply))( |$)"
)
_GIT_CHANGES_STATE = (
    r"(add|commit|push|reset|restore|rm|checkout|switch|init|clean(?!.* (-n|--dry-run))|update-ref"
    r"|stash(?! (list|show))|worktree (add|remove|prune|move)|submodule (add|update)"
    r"|remote (add|remove|rm|rename|set-url)"
    r"|(branch|tag)(?!.* (-l|--list|--contains|--merged|--no-merged|--points-at))"
    r" (-[dDmMcCfasu] |--delete |--move |--force )?[^-]\S*)( |$)"
)
_GH_CHANGES_STATE = (
    r"\S+ (create|new|edit|close|reopen|merge|comment|delete|review|ready|transfer|lock|unlock|pin"
    r"|unpin|develop|checkout|upload|fork|rename|archive|set|run|rerun|cancel|enable|disable)( |$)"
)

# Programs that write to all their operands, to the last one, or to all but the first.
_WRITES_ALL = ("rm", "rmdir", "mv", "touch", "mkdir", "tee", "truncate", "unlink", "shred")
_WRITES_LAST = ("cp", "install", "ln", "rsync")
_WRITES_REST = ("chmod", "chown")


def unwrapped(words: Words) -> list[str]:
    """The command that actually runs, without `sudo`, `uv run` and the like, or a folder."""
    rest = list(words)
    while rest:
        head = " ".join([rest[0].rpartition("/")[2], *rest[1:5]])
        if not (wrapper := re.match(_WRAPPERS, head)):
            break
        del rest[: len(wrapper.group().split())]
        while rest and re.match(r"-|\w+=|[\d.]+[smh]?$|\{\}$", rest[0]):
            del rest[: 2 if rest[0] in _VALUED_OPTIONS else 1]
    return rest


def phrase(words: Words) -> str:
    """The words as one text to match against, with anything that was quoted made harmless."""
    plain = ["_" if re.search(r"\s", word) else word for word in words[:40]]
    return " ".join([plain[0].rpartition("/")[2], *plain[1:]]) if plain else ""


def verifies(words: Words, extra: Sequence[str]) -> bool:
    text = phrase(words)
    if any(f"{text} ".startswith(f"{phrase(unwrapped(own.split()))} ") for own in extra if own):
        return True
    if re.match(r"(docker|podman)( compose|-compose)? (run|exec) ", text):
        return any(verifies(unwrapped(words[at:]), extra) for at in range(3, min(len(words), 20)))
    text = re.sub(r"^(python[\d.]*|bash|sh|node) (\S*/)?(?=\S+\.\w+)", "", text)
    return bool(re.match(_VERIFIERS, text)) and not re.search(_NOT_A_RUN, text)


def written_paths(words: Words) -> list[str]:
    """The paths that the command writes. "." stands for files that it does not name."""
    name, text = words[0].rpartition("/")[2], phrase(words)
    operands = [word for word in words[1:] if not word.startswith("-")]
    if re.match(_REWRITERS, text):
        return ["."]
    if name in ("sed", "perl") and re.search(r" (-[a-zA-Z]*i|--in-place)", text):
        return operands[1:] or ["."]
    if name == "find" and re.search(r" -delete| -exec (rm|mv|sed -i)", text):
        return operands[:1] or ["."]
    if name == "dd":
        return [word[3:] for word in words if word.startswith("of=")]
    if name in ("curl", "wget", *_WRITES_LAST):
        flag = {"curl": "-o", "wget": "-O"}.get(name, "-t" if name != "rsync" else "")
        named = [words[at + 1] for at, word in enumerate(words[:-1]) if word == flag]
        return [path for path in named if path != "-"] or operands[-1:] * (name in _WRITES_LAST)
    if name in _WRITES_ALL:
        return operands or ["."] * (name != "tee")
    return operands[1:] if name in _WRITES_REST else []


def git_words(words: Words) -> tuple[str, str]:
    """Where git is told to work, and its subcommand with the arguments."""
    rest, folder = list(words[1:]), "."
    while rest and rest[0].startswith("-"):
        if rest[0] == "-C" and rest[1:]:
            folder = rest[1]
        del rest[: 2 if rest[0] in ("-C", "-c") else 1]
    return folder, phrase(rest)


def git_changes_files(subcommand: str) -> bool:
    return bool(re.match(_GIT_CHANGES_FILES, subcommand))


def git_changes_state(subcommand: str) -> bool:
    changes = git_changes_files(subcommand) or re.match(_GIT_CHANGES_STATE, subcommand)
    return bool(changes) and " --dry-run" not in subcommand


def is_recovery(subcommand: str) -> bool:
    if re.match(r"(am|apply)( |$)", subcommand):
        return False
    return bool(re.search(r" --(abort|quit)( |$)|^stash (pop|apply)( |$)", subcommand))


def gh_changes_state(words: Words) -> bool:
    text = re.sub(r" (-R|--repo)[ =]\S+", "", phrase(words)).removeprefix("gh ")
    if text.startswith("api graphql"):
        return any(re.search(r"\bmutation\b", word) for word in words)
    if text.startswith("api "):
        method = re.search(r" (?:-X|--method)[ =]?(\w+)", text)
        fields = re.search(r" (-[fF]|--(raw-)?field|--input)", text)
        return method[1].upper() != "GET" if method else bool(fields)
    return bool(re.match(_GH_CHANGES_STATE, text))


def paths_written_by_code(code: str) -> list[str]:
    """The literal paths that Python, JavaScript or Ruby source opens for writing or removes."""
    literal = r"""\s*["']([^"'\n]{1,300})["']"""
    names = dict(re.findall(rf"\b(\w{{1,40}})\s*=\s*(?:(?:pathlib\.)?Path\()?{literal}", code))
    operand = rf"(?:{literal}|\s*(\w+))"
    patterns = (
        rf"""\bopen\({operand}\s*,\s*(?:mode\s*=\s*)?["'][wax]""",
        rf"(?:\bPath\({literal}\s*\)|\b(\w{{1,40}}))\.(?:write_text|write_bytes|unlink|touch)\(",
        rf"\b(?:(?:write|append)File(?:Sync)?|rmSync|unlinkSync|os\.remove|rmtree|File\.write)\({operand}",
    )
    found = (pair for pattern in patterns for pair in re.findall(pattern, code))
    return [path for direct, name in found if (path := direct or names.get(name))]


def commands_run_by_code(code: str) -> list[str]:
    calls = re.findall(r"\b(?:run|call|check_call|Popen|system|execSync|exec)\(([^)]{1,500})", code)
    return [" ".join(re.findall(r"""["']([^"']*)["']""", call)) for call in calls]
