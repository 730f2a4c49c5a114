"""What it costs to keep a stack true."""

from collections.abc import Callable
from itertools import pairwise

from bench import running
from bench.rig import Bench, Row

_DEPTH = 30


def rebasing(b: Bench) -> Row:
    running.prepare(b, "stacked", _DEPTH, settings="[run]\nstack = true\nmax_open = 0")
    for lower, upper in pairwise(b.repo.issues.values()):
        upper.blockers.append(lower)
    running.finish(b)
    bottom, *above = b.repo.pulls.values()
    bottom.merge("squash")
    heads, b.github.points = {pull.tip for pull in above}, 0
    running.finish(b)
    rebased = len({pull.tip for pull in above} - heads)
    found = f"{b.github.points} points for {rebased} pull requests"
    met = rebased == _DEPTH - 1 and b.github.points <= 10 * rebased
    return Row((found,), "10 points for each", met)


CASES: dict[str, Callable[[Bench], Row]] = {
    f"run: rebasing a stack of {_DEPTH} after its bottom is merged": rebasing,
}
