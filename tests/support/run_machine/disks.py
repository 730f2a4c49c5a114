"""A small disk for each machine, which can be filled. It takes a mount namespace of the tests'."""

import os
import subprocess
from contextlib import contextmanager, suppress

CAN_BE_MOUNTED = "TESTS_ISOLATED" in os.environ
_BYTES = 2**25


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_BYTES}", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "-l", folder], check=True)


def fill(desk):
    with suppress(OSError), open(desk.home.parent / "filler", "ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def free(desk):
    (desk.home.parent / "filler").unlink(missing_ok=True)
