"""Packages for pip, uv, npm and pnpm, served on loopback."""

import hashlib
import json
import tarfile
import zipfile
from importlib import metadata

from tests.support.confined import write

_WHEEL = {
    "doubling.py": "def double(n): return 2 * n\n",
    "doubling-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: doubling\nVersion: 1.0\n",
    "doubling-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "doubling-1.0.dist-info/RECORD": "",
}
PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def python_index(folder, installed=()):
    """An index with `doubling`, and with the `installed` packages of this environment."""
    _wheel(folder, "doubling", "1.0", _WHEEL)
    for name in installed:
        found = metadata.distribution(name)
        own = [file for file in found.files if file.suffix != ".pyc" and ".." not in file.parts]
        files = {str(file): file.read_binary() for file in own}
        files |= {path: "" for path in files if path.endswith(".dist-info/RECORD")}
        _wheel(folder, name, found.version, files)


def _wheel(folder, name, version, files):
    (folder / name).mkdir()
    with zipfile.ZipFile(folder / name / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


def npm_registry(folder, tarballs_host):
    """A registry with `doubling`. Its tarball is at another host, as with many real ones."""
    manifest = {"name": "doubling", "version": "1.0.0"}
    code = "module.exports = n => 2 * n"
    write(folder, {"package/package.json": json.dumps(manifest), "package/index.js": code})
    with tarfile.open(tarball := folder / "doubling.tgz", "w:gz") as archive:
        archive.add(folder / "package", "package")
    digest = hashlib.sha1(tarball.read_bytes()).hexdigest()
    dist = {"tarball": f"http://{tarballs_host}/doubling.tgz", "shasum": digest}
    listing = {
        "name": "doubling",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}},
        "time": {"1.0.0": "2020-01-01T00:00:00Z"},
    }
    write(folder, {"doubling": json.dumps(listing)})
