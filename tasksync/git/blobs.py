"""Read many files out of git's objects with few processes."""

from collections.abc import Iterable, Iterator, Mapping

from tasksync.git.command import Git, GitFailed, lines

_BYTES_AT_ONCE = 50_000_000


def sizes(git: Git, blobs: Iterable[str]) -> dict[str, int]:
    """The size of each blob in bytes, without reading it. Leave out submodules' commits."""
    if not (asked := sorted(set(blobs) - {""})):
        return {}
    found = git.text("cat-file", "--batch-check=%(objectsize)", stdin=lines(asked)).split("\n")
    if missing := [size for size in found if not size.isdigit()]:
        raise GitFailed(f"git cannot read a file: {missing[0]}.")
    return dict(zip(asked, map(int, found), strict=True))


def texts(git: Git, sized: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each of these blobs, which `sizes` has measured, and its text with no BOM or CRLF."""
    for blob, content in contents(git, sized):
        yield blob, content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def contents(git: Git, sized: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
    batches: list[list[str]] = []
    room = 0
    for blob, size in sized.items():
        if size >= room:
            batches.append([])
            room = _BYTES_AT_ONCE
        batches[-1].append(blob)
        room -= size
    for batch in batches:
        out, at = git.read("cat-file", "--batch", stdin=lines(batch)), 0
        for blob in batch:
            start = out.index(b"\n", at) + 1
            at = start + sized[blob] + 1
            yield blob, out[start : at - 1]
