"""Text that leaves: what the model added, made harmless. `screen` takes the secrets out."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

from tasksync.text.hidden import without_invisibles
from tasksync.text.incoming import line, plain
from tasksync.text.screen import holds_secret

MAX_COMMENT = 60_000  # GitHub takes 65,536

_FENCE_LINE = r"</?untrusted-[0-9a-f]+\b[^>\n]*>"
_CLOSING_VERB = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
CLOSING_WORD = rf"\b{_CLOSING_VERB}:?"


def reference(repo: str) -> str:
    """A pattern for each way to name an issue of this repository. Its group has the number."""
    name = re.escape(repo)
    return rf"(?:#|gh-|{name}#|https?://[\w.-]+/{name}/issues/)([1-9]\d{{0,8}})\b"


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
