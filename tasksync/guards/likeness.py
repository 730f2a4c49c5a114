"""How alike two tasks are, by character n-grams and by the artefacts that they name. Pure."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tasksync.claude.task import Task, without_prefix

# Only words that never tell two tasks apart: "from", "on" and "not" do.
_STOP_WORDS = frozenset(("a", "an", "the", "of", "for", "in", "and", "please", "some", "is", "to"))
# How any task begins, and the glue of any sentence. Sharing these makes no two tasks alike.
VERBS = (
    "add|adjust|benchmark|build|bump|change|check|clean|commit|configure|convert|create|debug"
    "|delete|deploy|document|drop|extract|find|fix|implement|install|investigate|make|merge|migrate"
    "|move|open|port|publish|push|refactor|release|remove|rename|replace|review|rewrite|run|set"
    "|split|test|update|upgrade|verify|write"
)
_GLUE = (
    "on|at|by|with|from|as|or|be|are|was|not|no|it|its|this|that|when|if|does|do|should|can|into"
)
_COMMON = frozenset(f"{VERBS}|{_GLUE}|after".split("|"))
_SAYS_NOTHING = frozenset(f"add|build|create|fix|implement|make|write|{_GLUE}".split("|")) - {
    "no",
    "not",
}
_WORD = r"\w+(?:\.\d\w*)*[+#]*"
_ARTEFACT = (
    r"(?<![\w/])/[\w{}:-]+(?:/[\w{}:-]+)*"  # an endpoint
    r"|\b[\w/-]{2,}\.[a-z]\w*(?:\.\w+)*"  # a file, or a dotted name
    r"|\b\w+\(\)|\b[A-Za-z]\w*_\w+|\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+){2,}\b"  # a symbol
    r"|\b[a-z]{2,}[A-Z][a-z]\w+|(?<=`)[^`\s]+(?=`)"
)
_DESCRIPTION_SHARE = 0.4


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


def is_same(one: str, other: str) -> bool:
    """Whether two subjects have the same words, give or take their order and their endings."""
    first, second = (
        {re.sub(r"(ing|ed|ies|es|[sey])$", "", word) for word in {*essence(text)} - _SAYS_NOTHING}
        for text in (one, other)
    )
    return first == second and len(first) > 1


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
    return without_prefix(subject[:500])


def _own_text(task: Task) -> str:
    return (task.description.partition("\n")[2] if task.is_mirror else task.description)[:500]


def _artefacts(subject: str) -> set[str]:
    return {found.lower().removesuffix("()") for found in re.findall(_ARTEFACT, subject)}


def _grams(text: str) -> dict[str, float]:
    """3- and 4-grams, weighted so that a long word counts no more than a short one."""
    words = essence(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))
    weights: dict[str, float] = {}
    for word in [word for word in words if word not in _COMMON] or words:
        padded = f" {word} "
        grams = [padded[at : at + n] for n in (3, 4) for at in range(len(padded) - n + 1)]
        for gram in grams:
            weights[gram] = max(weights.get(gram, 0), len(grams) ** -0.5)
    return weights


def _cosines(text: str, others: Sequence[str]) -> list[float]:
    """What most of the list shares weighs little, so a project's own jargon matches nothing."""
    theirs = [_grams(other) for other in others]
    frequency = Counter(gram for grams in theirs for gram in grams)

    def unit(grams: dict[str, float]) -> dict[str, float]:
        rarity = {g: 1 + math.log((1 + len(others)) / (1 + frequency[g])) for g in grams}
        length = math.hypot(*(weight * rarity[gram] for gram, weight in grams.items()))
        return {gram: weight * rarity[gram] / length for gram, weight in grams.items()}

    own = unit(_grams(text))
    return [sum(own.get(gram, 0) * x for gram, x in unit(grams).items()) for grams in theirs]
