"""folding_disk.py FOLDER MOUNT: show a folder as a disk that keeps letter case and ignores it.

It is run by the system's Python, which has fusepy, and stays until it is unmounted.
"""

import os
import sys

from fusepy import FUSE, Operations

_FIELDS = ("mode", "ino", "nlink", "uid", "gid", "size", "atime", "mtime", "ctime")


class Folding(Operations):
    def __init__(self, folder):
        self.folder = folder

    def real(self, path):
        found = self.folder
        for name in filter(None, path.split("/")):
            if not os.path.lexists(f"{found}/{name}"):
                name = next((x for x in os.listdir(found) if x.lower() == name.lower()), name)
            found = f"{found}/{name}"
        return found

    def __call__(self, operation, path, *rest):
        if operation in ("chmod", "mkdir", "rmdir", "unlink", "readlink"):
            return getattr(os, operation)(self.real(path), *rest)
        return super().__call__(operation, self.real(path), *rest)

    def getattr(self, path, file=None):
        info = os.lstat(path)
        return {f"st_{name}": getattr(info, f"st_{name}") for name in _FIELDS}

    def readdir(self, path, file):
        return [".", "..", *os.listdir(path)]

    def rename(self, old, new):
        target = self.real(new)
        os.rename(
            old, f"{os.path.dirname(old)}/{os.path.basename(new)}" if target == old else target
        )

    def symlink(self, path, target):
        os.symlink(target, path)

    def utimens(self, path, times=None):
        os.utime(path, times)

    def truncate(self, path, length, file=None):
        os.truncate(path, length)

    def open(self, path, flags):
        return os.open(path, flags)

    def create(self, path, mode, info=None):
        return os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, file):
        return os.pread(file, size, offset)

    def write(self, path, content, offset, file):
        return os.pwrite(file, content, offset)

    def release(self, path, file):
        os.close(file)


if __name__ == "__main__":
    # The kernel must remember no name, since a change to one is a change to its other spellings.
    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    FUSE(Folding(sys.argv[1]), sys.argv[2], foreground=True, use_ino=True, **uncached)
