"""Text that leaves: what the model added, made harmless, and with no secret in it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile

from tasksync.text.hidden import without_invisibles
from tasksync.text.incoming import line, plain

MAX_COMMENT = 60_000  # GitHub takes 65,536
SHORTEST_SECRET = 8  # anything shorter is no credential, and would match words
TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

_printed_tokens: list[str] = []

_FENCE_LINE = r"</?untrusted-[0-9a-f]+\b[^>\n]*>"
_CLOSING_VERB = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
CLOSING_WORD = rf"\b{_CLOSING_VERB}:?"

# These are known by the prefix that their issuer gives them. An app's token holds a JWT.
TOKEN_SHAPES = (
    r"(?=gh|gi|gl|np|sk|rk|AK|AS|AI|xo)(?:"  # how each begins, which makes a search far quicker
    r"\bghs_\d+_[\w-]+(?:\.[\w-]+)*|\bgh[pousr]_[A-Za-z0-9]{20,}"
    r"|gh[pousr]_[A-Za-z0-9]{36,}|ghs_\d+_eyJ[\w.-]+|github_pat_\w{20,}"  # also after %3A or \n
    r"|\bglpat-[\w-]{20,}|\bnpm_[A-Za-z0-9]{30,}|\bsk-[\w-]{20,}|\b[sr]k_live_\w{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\bxox[abeprs]-[\w-]{10,})"
)
# The key's lines follow its header, also where they are quoted in a string.
PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-*"
    r"(?P<key>(?:(?:\\[rn]|[\s\"',+>]|(?:Proc-Type|DEK-Info): \S+){1,80}+[A-Za-z0-9+/=]{16,})*)"
)
_SECRET = (
    rf"{TOKEN_SHAPES}|{PRIVATE_KEY}"
    r"|(?<![\w-])eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+|://[^\s/:@]{1,100}:[^\s/@]{3,200}@"
    r"|(?i:\bbearer\s[\w.~+/-]{20,})"
    r"|(?i:(?:password|passwd|secret|token|api[_-]?key|access[_-]?key)[\"']?\s?[:=]\s?[\"']?"
    r"(?=[^\s\"']{0,100}\d)[^\s\"'(]{8,})"
)


def added_text(before: str, after: str) -> str:
    """The lines of `after` that are new, less the fence. Of a line that grew, the growth."""
    # A copy from before the body changed would bring back what a maintainer has removed.
    fenced = r"(?s)<(untrusted-[0-9a-f]{16}) .*?(?:</\1>|$)"
    after = re.sub(fenced, lambda found: found.group() if found[1] in before else "", after)
    old = Counter(row.strip() for row in _unfenced(before))
    new = _unfenced(after)
    replaced = sorted(set(old) - {row.strip() for row in new}, key=len, reverse=True)[:100]
    added = []
    for row in new:
        old[row.strip()] -= 1
        if old[row.strip()] < 0 or not row.strip():
            stem = next((stem for stem in replaced if stem and row.startswith(f"{stem} ")), "")
            added.append(row[len(stem) :].lstrip() if stem else row)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(added)).strip()


def _unfenced(text: str) -> list[str]:
    return [row.rstrip() for row in re.sub(_FENCE_LINE, "\n", plain(text)).split("\n")]


def unmentioned(text: str) -> str:
    """GitHub looks for mentions after it has decoded entities."""
    at = r"(?i)(?:@|&#0*64;|&#x0*40;|&commat;)(?=[\w&])"
    return re.sub(at, "\N{FULLWIDTH COMMERCIAL AT}", text)


def harmless(text: str) -> str:
    """The model's text as Markdown that still renders, but mentions nobody and commands no bot."""
    text = unmentioned(without_invisibles(plain(text)))[:MAX_COMMENT]
    return re.sub(r"(?m)^([ \t]*)/(?=\w)", r"\1\\/", text)


def inert(text: str) -> str:
    """The model's text as Markdown that mentions nobody, links nothing and commands no bot."""
    text = unmentioned(without_invisibles(plain(text)))
    ticks = "`" * max(3, 1 + max(map(len, re.findall("`{1,200}", text)), default=0))
    # Bots match a slash at the start of a line even in code, hence the quote around the block.
    body = "\n".join(f"> {row}" for row in text.splitlines())
    if len(body) > MAX_COMMENT:
        body = f"{body[:MAX_COMMENT]}\n> [cut]"
    return f"> {ticks}text\n{body}\n> {ticks}"


def closing_nothing(text: str, but: int = 0) -> str:
    """Reword each "fixes #9" as "fixes issue #9", which closes nothing, unless 9 is `but`."""
    gap = r"(?:[*_~]*+[:\s][*_~:>\s]*+|[*_~]*+(?=#))"
    spared = rf"(?!(?:#|gh-){but}\b)" if but else ""
    reference = r"(?=\S{0,200}?(?:#|gh-|/issues/|/pull/)\d)"

    def reworded(found: re.Match[str]) -> str:
        return found[0] + ("issue " if re.search(r"\s", found[0]) else " issue ")

    return re.sub(rf"(?i)(?<![a-z0-9]){_CLOSING_VERB}{gap}{spared}{reference}", reworded, text)


def code(text: str, limit: int = 300) -> str:
    """One line of a stranger's text as a code span that it cannot break out of."""
    # Bots, and git in a squashed commit's message, read code as they read any other text.
    text = closing_nothing(unmentioned(line(text, limit)))
    text = re.sub("`{21,}", "`" * 20 + "…", text)  # GitHub knows no span with very many
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def command_line(words: Sequence[str]) -> str:
    """A command as a receipt may show it: with no value, secret or path of this machine."""
    values = [value for value in os.environ.values() if len(value) >= 8]
    shown: list[str] = []
    for word in dropwhile(lambda word: re.match(r"\w+=", word), words):
        word = word.partition("=")[0] if word.startswith("-") else word
        word = word if shown or word.startswith("./") else word.rpartition("/")[2]
        follows_secret = shown and re.search(r"(?i)^-.*(token|key|secret|pass|auth)", shown[-1])
        plain_word = re.fullmatch(r"(\./)?[\w-][\w:./-]{0,39}|&&|\.", word) and "://" not in word
        safe = plain_word and not follows_secret and not holds_secret(word, values)
        shown.append(word if safe and ".." not in word.replace("...", "") else "…")
    return re.sub("…( …)+", "…", " ".join(shown[:10] + (["…"] if len(shown) > 10 else [])))


def remember_token(token: str) -> None:
    """For a token that a command has printed. One that was replaced may still be valid."""
    if token not in _printed_tokens:
        _printed_tokens.append(token)


def tokens_in_environment() -> tuple[str, ...]:
    """With those that `token_command` has given this process."""
    named = (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)
    return (*filter(None, named), *_printed_tokens)


def without_tokens(text: str, tokens: Iterable[str]) -> str:
    for token in tokens:
        if len(token) >= SHORTEST_SECRET:
            text = text.replace(token, "[redacted]")
    return text


def redact(text: str, tokens: Iterable[str]) -> str:
    """Blank out the given tokens and whatever looks like a secret."""
    return re.sub(_SECRET, "[redacted]", without_tokens(text, tokens))


def secrets_in_environment() -> dict[str, str]:
    """The variables whose names say that they may hold a secret."""
    secret = r"(?i)token|key|secret|pass|auth|credential"
    return {name: value for name, value in os.environ.items() if re.search(secret, name)}


def without_private(text: str) -> str:
    """A program's output, less the secrets that it may have printed and the user's home."""
    values = secrets_in_environment().values()
    home = os.path.expanduser("~").rstrip("/")
    return redact(text.replace(f"{home}/", "~/") if home else text, values)


def holds_secret(text: str, tokens: Iterable[str]) -> bool:
    return redact(text, tokens) != text
