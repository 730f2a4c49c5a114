"""Which issues of a repository the `gh` commands in a line of Bash may have changed. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasksync.guards.shell import commands
from tasksync.guards.wrappers import program, unwrapped

_ISSUE_WRITES = r"create|new|edit|close|reopen|comment|delete|transfer|(un)?(lock|pin)|develop"
_PR_WRITES = r"create|new|merge|close|reopen|edit|ready"
_EDGES = r"--((add|remove|set)-)?(blocked-by|blocking|parent|sub-issues?|duplicate-of)"
# Options that take no value. Most short ones take one in some commands and not in others.
_SWITCHES = (
    r"-[ehiw]|--(help|yes|confirm|web|editor|edit-last|delete-last|create-if-none|remove-milestone"
    r"|remove-parent|remove-type|list|checkout|draft|fill\S*|dry-run|no-maintainer-edit|undo|admin"
    r"|auto|disable-auto|merge|rebase|squash|delete-branch|include|paginate|silent|slurp|verbose"
    r"|allow-escape-sequences)"
)
_OWN_SWITCHES = {
    "pr merge": "-[dmrs]+",
    "pr close": "-d",
    "pr create": "-[def]+",
    "pr new": "-[def]+",
    "issue develop": "-[cl]",
}
_FIELDS = "-f|-F|--field|--raw-field"
_NUMBER = r"(\d{1,9})(?!\w)"
_DEPTH = 3


class Touched(NamedTuple):
    numbers: frozenset[int] = frozenset()  # the issues that the line names
    everything: bool = (
        False  # it can change issues that it does not name, and no updatedAt shows it
    )


def touched(command: str, repo_key: str) -> Touched | None:
    """None if no issue of `repo_key`, which is "host/owner/name" in lower case, can have changed.

    What only the shell would know, such as `-R "$REPO"`, is taken to mean this repository.
    """
    found = [one for call in _calls(command, {}, _DEPTH) if (one := _judge(call, repo_key))]
    if not found:
        return None
    numbers = frozenset(number for one in found for number in one.numbers)
    return Touched(numbers, any(one.everything for one in found))


class _Call(NamedTuple):
    operands: list[str]
    options: list[tuple[str, str]]
    variables: Mapping[str, str]
    stdin: str

    def values(self, names: str) -> list[str]:
        return [value for name, value in self.options if re.fullmatch(names, name)]


def _calls(script: str, inherited: Mapping[str, str], depth: int) -> Iterator[_Call]:
    exported = dict(inherited)
    for command in commands(script) if depth else ():
        if not (words := unwrapped(command.words)):
            continue
        name, before = program(words[0]), command.words[: -len(words)]
        variables = exported | _assigned((*command.variables, *before))
        if name == "export":
            exported |= _assigned(words)
        elif name == "unset":
            exported = {key: value for key, value in exported.items() if key not in words}
        elif name == "gh":
            yield _Call(*_parsed(words[1:]), variables, command.stdin)
        elif name in ("sh", "bash", "zsh", "dash", "eval"):
            yield from _calls(command.stdin or words[-1], variables, depth - 1)


def _assigned(words: Sequence[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words if "=" in word)


def _parsed(words: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
    operands: list[str] = []
    options, rest = [], iter(words)
    for word in rest:
        own = _OWN_SWITCHES.get(" ".join(operands[:2]), "")
        if not re.match(r"--?\w", word):
            if word != "--":
                operands.append(word)
        elif re.fullmatch(f"{_SWITCHES}|{own}", word):
            options.append((word, ""))
        elif joined := re.fullmatch(r"(?s)(--[\w-]+(?==)|-\w(?=.))=?(.*)", word):
            options.append((joined[1], joined[2]))
        else:
            options.append((word, next(rest, "")))
    return operands, options


def _judge(call: _Call, repo_key: str) -> Touched | None:
    if len(call.operands) < 2 or call.values("-h|--help|--dry-run|--list"):
        return None
    group, action, *targets = call.operands
    if action == "develop" and call.values("-l"):
        return None
    if group == "api":
        return _api(call, action, repo_key)
    if group == "issue" and re.fullmatch(_ISSUE_WRITES, action):
        return _issue(call, action, targets, repo_key)
    if group == "pr" and re.fullmatch(_PR_WRITES, action):
        texts = [*call.values("-b|--body|-t|--title|--subject"), call.stdin]
        is_ours = _is_ours(call, "".join(targets[:1]), repo_key)
        return Touched(_mentioned(texts, repo_key)) if is_ours else None
    if group == "label" and action in ("edit", "delete") and _is_ours(call, "", repo_key):
        return Touched(everything=True)
    return None


def _issue(call: _Call, action: str, targets: list[str], repo_key: str) -> Touched | None:
    arrives = False
    if action == "transfer" and targets:
        arrives = _is_repo(targets.pop(), call, repo_key)
    ours = [one for one in targets or [""] if _is_ours(call, one, repo_key) and "/pull/" not in one]
    if not ours:
        return Touched() if arrives else None
    edges = [one.strip() for value in call.values(_EDGES) if value for one in value.split(",")]
    named = [*ours, *(one for one in edges if _is_ours(call, one, repo_key))]
    found = (re.search(rf"(?:^#?|/issues/){_NUMBER}", one) for one in named)
    numbers = frozenset(int(one[1]) for one in found if one)
    is_silent = action in ("delete", "transfer") or bool(call.values(_EDGES))
    is_unnamed = any(map(_is_unknown, named)) or not (targets or action in ("create", "new"))
    return Touched(numbers, is_silent and is_unnamed)


def _api(call: _Call, endpoint: str, repo_key: str) -> Touched | None:
    url = re.fullmatch(r"(?s)(?:https?://(?:api\.)?([^/]+))?/?(?:api/(?:v3/)?)?([^?]*).*", endpoint)
    assert url  # every part is optional
    host = url[1] or "".join(call.values("--hostname")[-1:]) or call.variables.get("GH_HOST")
    if host and not _is_unknown(host) and host.lower() != repo_key.partition("/")[0]:
        return None
    if url[2] == "graphql":
        return Touched(everything=True) if _may_mutate(call) else None
    default = "POST" if call.values(f"{_FIELDS}|--input") else "GET"
    method = [default, *call.values("-X|--method")][-1].upper()
    if method in ("GET", "HEAD"):
        return None
    # One variable often holds both the owner and the name.
    path = re.fullmatch(r"repos/([^/]+(?:/[^/]+)??)/(issues|pulls|labels|milestones)(/.*)?", url[2])
    if not path:
        return Touched(everything=True) if url[2].startswith(("$", "`")) else None
    repo, kind, rest = path[1], path[2], (path[3] or "").rstrip("/")
    is_current = re.search(r"[{:](owner|repo)", repo)
    if not (_is_ours(call, "", repo_key) if is_current else _is_repo(repo, call, repo_key)):
        return None
    if kind == "pulls":
        bodies = [value for value in call.values(_FIELDS) if value.startswith("body=")]
        changes_pr = re.fullmatch(r"(/[^/]+(/merge)?)?", rest)
        return Touched(_mentioned([*bodies, call.stdin], repo_key)) if changes_pr else None
    if kind != "issues":
        return Touched(everything=True) if rest else None
    if number := re.match(rf"/{_NUMBER}", rest):
        return Touched(frozenset({int(number[1])}))
    return Touched(everything=bool(re.search(r"/(sub_issues?|dependencies)\b", rest)))


def _may_mutate(call: _Call) -> bool:
    """Whether the GraphQL document has a mutation other than a review's, or cannot be read."""
    given = _assigned(call.values(_FIELDS)).get("query", "@-")
    document = call.stdin if given == "@-" else given
    if not re.search(r"(?<!\$)\{", document):
        return True
    if call.values("--input"):
        return re.search(r"\bmutation\b", document) is not None
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|#.*', "", document)
    if not re.search(r"(?m)(^|\})[ \t]*mutation\b", code):
        return False
    fields = re.findall(r"\b(\w+)\s*\(\s*input\s*:", code)
    return not fields or not all(re.search("PullRequestReview|ReviewThread", one) for one in fields)


def _mentioned(texts: list[str], repo_key: str) -> frozenset[int]:
    whole, name = re.escape(repo_key), re.escape(repo_key.partition("/")[2])
    pattern = rf"(?i)(?:(?<![\w/&.-])(?:{name})?#|//{whole}/issues/){_NUMBER}"
    return frozenset(int(number) for text in texts for number in re.findall(pattern, text))


def _is_ours(call: _Call, target: str, repo_key: str) -> bool:
    """A URL says its own repository. Anything else is in the one that gh was aimed at."""
    if url := re.match(r"https?://(?:www\.)?([^/]+/[^/]+/[^/]+)", target):
        return _is_repo(url[1], call, repo_key)
    aimed = [call.variables.get("GH_REPO", ""), *call.values("-R|--repo")][-1]
    return not aimed or _is_repo(aimed, call, repo_key)


def _is_repo(name: str, call: _Call, repo_key: str) -> bool:
    name = re.sub(r"^(\w+://)?(\w+@)?|(\.git)?/?$", "", name.lower())
    name = re.sub(r":(?!\d+/)", "/", name)
    if name.count("/") == 1:
        name = f"{call.variables.get('GH_HOST') or repo_key.partition('/')[0]}/{name}".lower()
    return name == repo_key or _is_unknown(name)


def _is_unknown(word: str) -> bool:
    return re.search(r"[$`{]", word) is not None
