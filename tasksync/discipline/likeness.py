"""How alike two tasks are, by character n-grams and by the artefacts that they name. Pure."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tasksync.claude.task import Task

# Only words that never tell two tasks apart: "from", "on" and "not" do.
_STOP_WORDS = frozenset(("a", "an", "the", "of", "for", "in", "and", "please", "some", "is", "to"))
_WORD = r"\w+(?:\.\d\w*)*[+#]*"
_ARTEFACT = (
    r"(?<![\w/])/[\w{}:-]+(?:/[\w{}:-]+)*"  # an endpoint
    r"|\b[\w/-]{2,}\.[a-z]\w*(?:\.\w+)*"  # a file, or a dotted name
    r"|\b\w+\(\)|\b[A-Za-z]\w*_\w+|\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+){2,}\b"  # a symbol
    r"|\b[a-z]{2,}[A-Z][a-z]\w+|(?<=`)[^`\s]+(?=`)"
)
_DESCRIPTION_SHARE = 0.3


class Match(NamedTuple):
    task: Task
    score: float
    artefact: bool


def essence(subject: str) -> tuple[str, ...]:
    """A subject's words, less case, punctuation and stop words."""
    words = re.findall(_WORD, _bare(subject).casefold())
    # A last "a" is a name, as in "plan A".
    return tuple(w for at, w in enumerate(words, 1) if w not in _STOP_WORDS or at == len(words))


def closest(
    subject: str, tasks: Sequence[Task], description: str = "", *, skip_variants: bool = False
) -> Match | None:
    subjects = [_bare(task.subject) for task in tasks]
    scores = _cosines(subject, subjects)
    if description.strip():
        # A like description can lift a pair. An unlike one proves nothing.
        others = _cosines(description[:500], [_own_text(task) for task in tasks])
        scores = [
            s + _DESCRIPTION_SHARE * max(0, d - s) for s, d in zip(scores, others, strict=True)
        ]
    named = [_artefacts(other) & _artefacts(_bare(subject)) for other in subjects]
    # An artefact that many tasks name is the project's topic, not a task's.
    mentions = Counter(artefact for shared in named for artefact in shared)
    matches = [
        Match(task, score, any(mentions[artefact] <= 2 for artefact in shared))
        for task, score, shared in zip(tasks, scores, named, strict=True)
        if not (skip_variants and is_variant(subject, task.subject))
    ]
    return max(matches, key=lambda match: (match.artefact, match.score), default=None)


def is_variant(one: str, other: str) -> bool:
    """Whether two subjects differ in just one version or name, which makes them two tasks."""
    first, second = (re.findall(r"[\w.+#/-]*[\w+#]", _bare(s).casefold()) for s in (one, other))
    if len(first) != len(second):
        return False
    differences = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
    if len(differences) != 1 or first[0] != second[0]:  # another verb is mostly a synonym
        return False
    a, b = differences[0]
    inflected = a.isalpha() and b.isalpha() and (a.startswith(b) or b.startswith(a))
    return not inflected and not {a, b} <= _STOP_WORDS


def _bare(subject: str) -> str:
    return re.sub(r"^\[gh#\d+\]\s*", "", subject[:500])


def _own_text(task: Task) -> str:
    return (task.description.partition("\n")[2] if task.is_mirror else task.description)[:500]


def _artefacts(subject: str) -> set[str]:
    return {found.lower().removesuffix("()") for found in re.findall(_ARTEFACT, subject)}


def _grams(text: str) -> set[str]:
    words = (f" {word} " for word in essence(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)))
    return {w[at : at + size] for w in words for size in (3, 4) for at in range(len(w) - size + 1)}


def _cosines(text: str, others: Sequence[str]) -> list[float]:
    """What most of the list shares weighs little, so a project's own jargon matches nothing."""
    own, theirs = _grams(text), [_grams(other) for other in others]
    frequency = Counter(gram for grams in theirs for gram in grams)

    def mass(grams: set[str]) -> float:
        return sum((1 + math.log((1 + len(others)) / (1 + frequency[g]))) ** 2 for g in grams)

    size = mass(own)
    return [mass(own & grams) / (math.sqrt(size * mass(grams)) or 1) for grams in theirs]
