"""Whether a change weakens the check: it deletes, skips or thins tests, or edits its files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from tasksync.git import blobs
from tasksync.git.command import Git, GitFailed, lines
from tasksync.git.diff import SUBMODULE, FileChange, between
from tasksync.proof.unfit import MAX_BYTES
from tasksync.runner.pull_request import check_files, runner_settings
from tasksync.runner.pull_request.facts import FileWarning
from tasksync.runner.pull_request.layouts import (
    Contents,
    FoundTest,
    contents,
    is_test,
    may_hold_tests,
)
from tasksync.text.wording import some

CI_IS_CHANGED = "a CI file is changed"
_ALWAYS_PROTECTED = {
    r"\.github/(?:workflows|actions)/|\.circleci/|\.buildkite/"
    r"|(?:\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile)$": CI_IS_CHANGED,
    r"\.tasksync\.toml$": "tasksync's settings are changed",
    r"(?:.*/)?\.claude(?:/|$)": "Claude Code's settings are changed",
}
_ALIKE = 0.6  # the share of a test or a file that must turn up under another name
_MOST_PAIRS = 250_000  # to compare for likeness. Past that, only what keeps its text was renamed.


def weakenings(
    git: Git, old: str, new: str, *, verify: str, protected: Sequence[str]
) -> list[FileWarning]:
    """Between two commits, by path. `protected` has patterns as in .gitignore."""
    if not (changes := between(git, old, new)):
        return []
    paths = [change.path for change in changes]
    reasons = dict.fromkeys(_matching(protected, paths), "a protected file is changed")
    configured = runner_settings.changed(git, changes)
    reasons |= dict.fromkeys(configured, "a test runner's settings are changed")
    reasons |= check_files.run_by(verify, git, old, new, paths)
    for pattern, what in _ALWAYS_PROTECTED.items():
        reasons |= {path: what for path in paths if re.match(pattern, path)}
    return sorted([*map(FileWarning._make, reasons.items()), *_in_tests(git, changes)])


def _matching(patterns: Sequence[str], paths: list[str]) -> list[str]:
    """git decides, in an empty repository, where no .gitignore of the project has a say."""
    if not patterns:
        return []
    with TemporaryDirectory(prefix="tasksync-") as folder:
        rules = Path(folder, ".git", "protected")
        git = Git(folder, ("--no-literal-pathspecs", "-c", f"core.excludesFile={rules}"))
        git.read("init", "--quiet", "--template=")
        rules.write_text(lines(patterns), encoding="utf-8")
        asked = "".join(f"./{path}\0" for path in paths)  # a leading colon would be magic
        reply = git.run("check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    if reply.code > 1:  # 1 says that nothing matches
        raise GitFailed(f"git check-ignore failed: {reply.err}")
    matched = set(reply.out.decode(errors="surrogateescape").split("\0"))
    return [path for path in paths if f"./{path}" in matched]


def _in_tests(git: Git, changes: list[FileChange]) -> Iterator[FileWarning]:
    changes = [change for change in changes if may_hold_tests(change.path)]
    old = {c.path: c.old for c in changes if c.old and c.old_mode != SUBMODULE}
    new = {c.path: c.new for c in changes if c.new and c.new_mode != SUBMODULE}
    sizes = blobs.sizes(git, [*old.values(), *new.values()])
    texts = {blob: blob for blob in sizes}  # a file too large to read equals only itself
    texts |= blobs.texts(git, {blob: size for blob, size in sizes.items() if size <= MAX_BYTES})
    before = {path: contents(path, texts[blob]) for path, blob in old.items()}
    after = {path: contents(path, texts[blob]) for path, blob in new.items()}

    lost, former_names = _lost_tests(before, after)
    deleted_files = [path for path in old if path not in new and is_test(path)]
    # A file with tests has moved if they have. Any other must turn up with much the same text.
    support = [path for path in deleted_files if not before[path].tests and sizes[old[path]]]
    arrived = [texts[blob] for path, blob in new.items() if path not in old]
    moved = _matches([texts[old[path]] for path in support], arrived)
    gone = [path for index, path in enumerate(support) if index not in moved]
    gone += [
        path for path in deleted_files if 0 < len(before[path].tests) == len(lost.get(path, []))
    ]
    yield from (FileWarning(path, "the test file is deleted") for path in gone)
    for path, names in lost.items():
        if path not in gone:
            how_many = "a test is" if len(names) == 1 else f"{len(names):,} tests are"
            yield FileWarning(path, f"{how_many} deleted: {_named(names)}")
    for path in before.keys() & after.keys():
        if names := _thinned(before[path], after[path]):
            how_many = "a test has" if len(names) == 1 else f"{len(names):,} tests have"
            yield FileWarning(path, f"{how_many} fewer assertions: {_named(names)}")
    for path, count in _new_skips(before, after, former_names).items():
        yield FileWarning(path, "a skip is added" if count == 1 else f"{count:,} skips are added")


def _named(tests: Sequence[str]) -> str:
    return some([name[:80] for name in tests])


def _thinned(before: Contents, after: Contents) -> list[str]:
    """The names that both versions of a file have, and whose tests now assert less."""
    lost = Counter(test.name for test in before.tests for _ in range(test.assertions))
    lost -= Counter(test.name for test in after.tests for _ in range(test.assertions))
    return [name for name in lost if any(test.name == name for test in after.tests)]


def _lost_tests(
    before: Mapping[str, Contents], after: Mapping[str, Contents]
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The names of the deleted tests by path, and the former name of each renamed test."""
    left, came = _only_in(before, after), _only_in(after, before)
    left, came = _less_namesakes(left, came), _less_namesakes(came, left)  # those have moved
    renamed = _matches([test.body for _, test in left], [test.body for _, test in came])
    lost: dict[str, list[str]] = {}
    for index, (path, test) in enumerate(left):
        if index not in renamed:
            lost.setdefault(path, []).append(test.name)
    return lost, {came[new][1].name: left[old][1].name for old, new in renamed.items()}


_Placed = list[tuple[str, FoundTest]]  # each with its file's path


def _only_in(these: Mapping[str, Contents], those: Mapping[str, Contents]) -> _Placed:
    """The tests that the other version of their own file has no name for."""
    only: _Placed = []
    for path, file in these.items():
        others = those[path].tests if path in those else []
        only += _less_namesakes([(path, t) for t in file.tests], [(path, t) for t in others])
    return only


def _less_namesakes(tests: _Placed, others: _Placed) -> _Placed:
    """Each of `others` stands for one test of its name."""
    spare = Counter(test.name for _, test in others)
    rest = []
    for path, test in tests:
        spare[test.name] -= 1
        if spare[test.name] < 0:
            rest.append((path, test))
    return rest


def _matches(olds: list[str], news: list[str]) -> dict[int, int]:
    """For each old text that lives on in a new one, the indexes of both. Each is used once."""
    unused: dict[str, list[int]] = {}
    for index, text in enumerate(news):
        unused.setdefault(text, []).append(index)
    matches = {index: unused[text].pop() for index, text in enumerate(olds) if unused.get(text)}
    rest = [index for index in range(len(olds)) if index not in matches]
    if not 0 < len(rest) * (len(news) - len(matches)) <= _MOST_PAIRS:
        return matches
    free = {index: _word_pairs(news[index]) for indexes in unused.values() for index in indexes}
    for index in rest:
        pairs = _word_pairs(olds[index])
        shared, best = max(((len(pairs & free[other]), other) for other in free), default=(0, 0))
        if shared and shared >= _ALIKE * len(pairs):
            matches[index] = best
            del free[best]
    return matches


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text)))


def _new_skips(
    before: Mapping[str, Contents], after: Mapping[str, Contents], former_names: Mapping[str, str]
) -> dict[str, int]:
    """How many by path. A skip that has moved along with its test is not new."""
    had = {path: Counter(file.skips) for path, file in before.items()}
    has = {p: Counter(former_names.get(name, name) for name in f.skips) for p, f in after.items()}
    left: Counter[str] = Counter()
    for path, skips in had.items():
        left += skips - has.get(path, Counter())
    added = {}
    for path, skips in has.items():
        came = skips - had.get(path, Counter())
        if count := (came - left).total():
            added[path] = count
        left -= came
    return added
