"""The variables that a test's programs cannot do without on this system."""

import os
import shutil
import sys
import tempfile

if sys.platform == "win32":
    # These are read before any test is scrubbed.
    _KEPT = ("SYSTEMROOT", "COMSPEC", "PATHEXT")
    _VARIABLES = {name: os.environ[name] for name in _KEPT if name in os.environ}
    _VARIABLES["TEMP"] = tempfile.gettempdir()
    _FOLDERS = [os.path.dirname(shutil.which("git")), rf"{os.environ['SYSTEMROOT']}\System32"]
else:
    _VARIABLES, _FOLDERS = {}, ["/usr/bin", "/bin", "/usr/sbin", "/sbin"]


def environment(home, *first_on_path):
    homes = ("HOME", "USERPROFILE") if sys.platform == "win32" else ("HOME",)
    path = os.pathsep.join([*map(str, first_on_path), *_FOLDERS])
    return _VARIABLES | dict.fromkeys(homes, str(home)) | {"PATH": path}
