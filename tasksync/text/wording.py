"""Small helpers for the sentences that tasksync writes."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fit(lines: list[str], limit: int, rest: str) -> str:
    """As many lines as stay under `limit`, and `rest` with the count of the others filled in."""
    if len(joined := "\n".join(lines)) < limit:
        return joined
    room = limit - len(rest.format(len(lines))) - 1
    kept = []
    for row in lines:
        if (room := room - len(row) - 1) < 0:
            break
        kept.append(row)
    return "\n".join([*kept, rest.format(len(lines) - len(kept))])


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def numbers(issues: Sequence[int], most: int = 5) -> str:
    return some([f"#{number}" for number in issues], most)


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def sentence(words: str) -> str:
    return words if words.endswith((".", "?", "!", "…")) else f"{words}."


def joined(*parts: str) -> str:
    """The parts that are not empty, as sentences. The last is left open."""
    said = [part for part in parts if part]
    return " ".join([*map(sentence, said[:-1]), *said[-1:]])
