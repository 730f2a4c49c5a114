"""Run a command with only loopback and with mounts of its own, where the machine allows it."""

import os
import shutil
import subprocess
import sys

if __name__ == "__main__":
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    unshare = ["unshare", "-nm" if os.geteuid() == 0 else "-rnm"]
    command = sys.argv[1:]
    if ip and shutil.which("unshare") and subprocess.call([*unshare, "true"]) == 0:
        script = '"$0" link set lo up && TESTS_ISOLATED=1 exec "$@"'
        command = [*unshare, "sh", "-c", script, ip, *command]
    os.execvp(command[0], command)
