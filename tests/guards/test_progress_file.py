"""The progress file in a checkout that a stranger made."""

import os
import time

import pytest

from tests.support.desk import NOTHING, contents


def progress_file(desk):
    day = time.strftime("%Y-%m-%d", time.gmtime())
    return desk.project / ".tasksync/progress" / day / f"{desk.session}.md"


@pytest.mark.parametrize("depth", range(4))
def test_nothing_is_written_or_demanded_through_a_link(desk, offline, depth):
    desk.settings("[guards]\nprogress = true")
    (path := progress_file(desk)).parent.mkdir(parents=True)
    path.write_text("Done.")
    os.utime(path, (1, 1))
    (outside := desk.home / "outside").mkdir()
    link = (path, *path.parents)[depth]
    link.symlink_to(link.rename(outside / "moved"))
    before = contents(outside)
    offline.edit()
    assert (desk.stop(), contents(outside)) == (NOTHING, before)


def test_an_index_that_is_a_pipe_does_not_hang_the_hook(desk, offline):
    desk.settings("[guards]\nprogress = true")
    (path := progress_file(desk)).parent.mkdir(parents=True)
    os.mkfifo(path.parents[1] / "INDEX.md")
    offline.edit(at=time.time() - 3_600)
    path.write_text("Done.")
    assert desk.stop() == NOTHING
