"""What well-known programs do, judged by their words alone. Pure."""

import re

from tasksync.guards.wrappers import Words, program

BLIND_SPOTS = (
    "paths and commands held in variables",
    "shell functions, aliases and `eval`",
    "what make targets, package scripts and compiled programs do",
    "code that writes through a library or a computed path",
)

# These rewrite files, unless they are told only to look.
FORMATTERS = (
    r"(ruff format|black|isort|yapf|autopep8|prettier|oxfmt|rustfmt|clang-format(-\d+)?|stylua"
    r"|swiftformat|scalafmt|php-cs-fixer fix|pint|rector|shfmt|csharpier|nixfmt|buf format"
    r"|(cargo|deno|zig|terraform|tofu|forge|taplo|hatch|rye) fmt|(dotnet|mix|dart|gleam) format)"
)
ONLY_LOOKS = (
    r"--(check|check-\w+|verify-no-changes|set-exit-if-changed|lint|list-different|Werror|test"
    r"|exit-code)|-check|-Werror"
)
_PRINTERS = r"(prettier|clang-format(-\d+)?|yapf|autopep8|shfmt|buf format|gofmt)"  # unless asked
_REWRITERS = (
    rf"(?!{_PRINTERS})({FORMATTERS}|go fmt|patch)( |$)(?!(.* )?({ONLY_LOOKS}|--diff|--dry-run))"
    rf"|{_PRINTERS} (\S+ )*(-w|-i|--write|--in-place)( |$)"
    r"|(ruff|eslint|biome|stylelint) .*--(fix|write)( |$)"
    r"|(cargo clippy|swiftlint|golangci-lint) (\S+ )*--fix|rubocop (\S+ )*(-[aA]\b|--auto-?correct)"
)
_GIT_CHANGES_FILES = (
    r"(apply(?!.* --(check|stat))|am|cherry-pick|revert|merge|rebase|pull|mv|rm(?!.* --cached)"
    r"|restore(?!.* --staged)|reset.* --hard|checkout.* --"
    r"|stash(?! (list|show|drop|clear|create|store)))( |$)"
)
_GIT_SWAPS_FILES = r"(checkout|switch)(?! -[bBcC] \S+$)( |$)|clean "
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


def as_text(words: Words) -> str:
    """The words as one text to match against, with anything that was quoted made harmless."""
    rest = (re.sub(r"\s", "_", word) for word in words[1:40])
    return " ".join([*map(program, words[:1]), *rest])


def written_paths(words: Words) -> list[str]:
    """The paths that the command writes. "." stands for files that it does not name."""
    name, text = program(words[0]), as_text(words)
    operands = [word for word in words[1:] if not word.startswith("-")]
    # The first test spares most commands the compiling.
    if name.rstrip("-0123456789") in _REWRITERS and re.match(_REWRITERS, text):
        return ["."]
    if name in ("sed", "gsed", "perl"):
        return _edited_in_place(name, list(words[1:]))
    if name == "find" and re.search(r" -delete| -exec (rm|mv|sed -i)", text):
        return operands[:1] or ["."]
    if name == "dd":
        return [word[3:] for word in words if word.startswith("of=")]
    if name in ("curl", "wget", *_WRITES_LAST):
        flag = {"curl": "-o", "wget": "-O"}.get(name, "-t" if name != "rsync" else "")
        named = [words[at + 1] for at, word in enumerate(words[:-1]) if word == flag]
        last = operands[-1:] if name in _WRITES_LAST else []
        return [path for path in named if path != "-"] or last
    if name in _WRITES_ALL:
        return operands or (["."] if name != "tee" else [])
    return operands[1:] if name in _WRITES_REST else []


def _edited_in_place(name: str, rest: list[str]) -> list[str]:
    """The files of `sed -i` or `perl -i`: the operands that are neither script nor suffix."""
    switches, gives_script = (
        (r"[\dalnpstuwW]*", "[eE]") if name == "perl" else ("[nErsuz]*", "[ef]")
    )
    operands, in_place, has_script = [], False, False
    while rest:
        word = rest.pop(0)
        if re.fullmatch(rf"-{switches}i.*|--in-place.*", word):
            in_place = True
            # On macOS the backup suffix is a word of its own, and usually empty.
            if word.endswith("i") and rest and re.fullmatch(r"(\.\w+|~)?", rest[0]):
                del rest[: not (has_script and rest[0])]
        elif script := re.fullmatch(
            rf"(?s)(?:-{switches}{gives_script}|--expression|--file)(.*)", word
        ):
            has_script = True
            del rest[: not script[1]]
        elif not word.startswith("-"):
            operands.append(word)
    return (operands[not has_script :] or ["."]) if in_place else []


def git_words(words: Words) -> tuple[str, str]:
    """Where git is told to work, and its subcommand with the arguments."""
    rest, folder = list(words[1:]), "."
    while rest and rest[0].startswith("-"):
        if rest[0] == "-C" and rest[1:]:
            folder = rest[1]
        del rest[: 2 if rest[0] in ("-C", "-c") else 1]
    return folder, as_text(rest)


def git_changes_files(subcommand: str) -> bool:
    return bool(re.match(_GIT_CHANGES_FILES, subcommand))


def git_swaps_files(subcommand: str) -> bool:
    """Whether other files may be checked out afterwards, though nobody edited any."""
    return bool(re.match(_GIT_SWAPS_FILES, subcommand))


def git_changes_state(subcommand: str) -> bool:
    changes = git_changes_files(subcommand) or re.match(_GIT_CHANGES_STATE, subcommand)
    return bool(changes) and " --dry-run" not in subcommand


def is_recovery(subcommand: str) -> bool:
    if re.match(r"(am|apply)( |$)", subcommand):
        return False
    return bool(re.search(r" --(abort|quit)( |$)|^stash (pop|apply)( |$)", subcommand))


def gh_changes_state(words: Words) -> bool:
    text = re.sub(r" (-R|--repo)[ =]\S+", "", as_text(words)).removeprefix("gh ")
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
