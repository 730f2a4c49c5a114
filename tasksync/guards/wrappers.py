"""Commands that only run another command: `sudo`, `uv run`, `docker exec` and the like. Pure."""

import re
from collections.abc import Iterator, Sequence

Words = Sequence[str]

PYTHON = r"(py|python|pypy)[\d.]*|\$\S*(?i:python)\S*"

_PYTHON_PROJECT = (
    "--with --with-requirements --with-editable --python -p --extra --group --only-group "
    "--no-group --directory --project --package --env-file --from --spec --index -C -P -e "
    "--environment --manifest-path"
)
_NODE_PROJECT = "-p --package --filter -F --dir -C --prefix --workspace --cwd"

# The words that start a wrapper, and those of its options that take a value.
_WRAPPERS = {
    r"sudo|doas": "-u -g",
    r"env|cross-env|dotenv( run)?|dotenvx run|env-cmd": "-u -C -e -f",
    r"time|nice|ionice|nohup|exec|stdbuf|unbuffer|chronic|caffeinate|command(?! -[vV])": "-n",
    r"timeout|gtimeout": "-s -k --signal --kill-after",
    r"xargs": "-n -P -I -L -d",
    r"xvfb-run|dbus-run-session|xcrun|valgrind|catchsegv|ccache|emmake|winpty": "-s -n --sdk",
    r"mpirun|mpiexec": "-n -np",
    r"(uv|poetry|pipenv|pdm|hatch|rye|pixi|pipx)( -\S+( \S+)??)*? run": _PYTHON_PROJECT,
    r"uvx|uv tool run": _PYTHON_PROJECT,
    r"(conda|mamba|micromamba) run": "-n --name -p --prefix",
    r"coverage3? run": "--source --rcfile --include --omit --data-file",
    rf"({PYTHON})( -[WX] \S+| -\S+)*? -[A-Zbu]*m": "",
    r"npx|pnpx|bunx|bun x|corepack|(npm|pnpm|yarn)( \S+){0,3}? (exec|dlx)": _NODE_PROJECT,
    r"go run(?= \S+@)": "",
    r"nyc|c8": "-r --reporter",
    r"(bundle|composer|asdf|rbenv|pyenv|opam|stack|carton|fnm|nvm) exec": "",
    r"appraisal|spring|go tool": "",
    r"(volta|devbox|op|doppler|infisical) run|rustup run \S+|direnv exec \S+|fvm|melos exec": "",
    r"devenv shell": "",
}
# These take any number of operands, and the command follows a marker.
_MARKED = {
    r"(mise|rtx) (exec|x)|guix shell|flox activate|aws-vault exec": ("--", "-c"),
    r"nix (\S+ )*(develop|shell)": ("-c", "--command"),
    r"nix-shell": ("--run", "--command"),
}
_ANY = "|".join([*_WRAPPERS, *_MARKED])
_CONTAINER = r"(docker|podman|nerdctl)(-compose)?( \S+){0,8}? (run|exec)"
_CONTAINER_SWITCHES = (
    r"-[itTP]+|--\S+=.*|--(rm|init|tty|interactive|privileged|build|no-\S+|service-ports"
    r"|remove-orphans|read-only|use-aliases|quiet\S*)"
)


def program(word: str) -> str:
    """A program's name, without its folder or version."""
    return re.sub(r"(?<=.)@.*|\.(exe|cmd|bat|phar)$", "", word.rpartition("/")[2])


def layers(words: Words) -> Iterator[list[str]]:
    """The command as it was written, and then with one wrapper after another taken off."""
    rest = list(words)
    for _ in range(10):
        yield rest
        if not (rest := _inside(rest)):
            return


def unwrapped(words: Words) -> list[str]:
    """The command that actually runs."""
    return list(layers(words))[-1]


def in_container(words: Words) -> tuple[str, list[str]]:
    """The image or service of a `docker run` or `exec` that is waited for, and its command."""
    rest = list(words[_length(_CONTAINER, _head(words)) or len(words) :])
    while rest and rest[0].startswith("-"):
        if re.fullmatch(r"-[it]*d[it]*|--detach", rest[0]):
            return "", []
        del rest[: 1 if re.fullmatch(_CONTAINER_SWITCHES, rest[0]) else 2]
    return "".join(rest[:1]), rest[1:]


def _inside(words: list[str]) -> list[str]:
    head = _head(words)
    # Compiling the patterns is a tenth of a Stop, and most programs are not even named in them.
    name = head.partition(" ")[0].rstrip("0123456789.")
    if not (name in _ANY or name.startswith("$")) or not re.match(_ANY, head):
        return []
    for start, markers in _MARKED.items():
        marked = [at for at, word in enumerate(words) if word in markers]
        if marked and _length(start, head):
            rest = words[marked[0] + 1 :]
            return ["sh", "-c", rest[0]] if len(rest) == 1 and " " in rest[0] else rest
    for start, valued in _WRAPPERS.items():
        if length := _length(start, head):
            rest = words[length:]
            while rest and re.match(r"-|\+|\w+=|[\d.]+[smh]?$|\{\}$", rest[0]):
                if rest[0] in ("--help", "--version"):
                    return []
                del rest[: 2 if rest[0] in valued.split() else 1]
            return rest
    return []


def _head(words: Words) -> str:
    rest = (re.sub(r"\s|^$", "_", word) for word in words[1:12])
    return " ".join([*map(program, words[:1]), *rest])


def _length(start: str, head: str) -> int:
    """How many of the first words the pattern covers."""
    found = re.match(rf"(?:{start})(?= |$)", head)
    return len(found.group().split()) if found else 0
