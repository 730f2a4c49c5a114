#!/usr/bin/env bash
# wine.sh DIR PROGRAM...: runs a Windows program in what setup.sh has made, with this checkout as
# Z:\checkout. Start it through tests.isolated, so that it has only loopback and mounts of its own.
set -euo pipefail
root=$1
shift
[ -n "${TESTS_ISOLATED:-}" ] || { echo "This needs namespaces: install iproute2." >&2; exit 1; }

mkdir -p "$root/checkout"
mount --bind "$(dirname "$0")/../.." "$root/checkout"
echo "127.0.0.1 localhost" >"$root/etc/hosts"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/tmp"

# Wine's server is reached through /tmp, so the one that is ended here is this run's own.
exec env -i PATH=/usr/bin HOME=/root LANG=C.UTF-8 TESTS_ISOLATED=1 XDG_RUNTIME_DIR=/tmp WINEDEBUG=-all \
    WINEDLLOVERRIDES=mscoree,mshtml,winedbg.exe= WINEPATH='Z:\opt\git\bin;Z:\opt\python\Library\bin' \
    TESTS_CLAUDE='Z:\opt\claude\claude.exe' \
    "$(command -v chroot)" "$root" bash -o pipefail -c \
    'cd /checkout; : | { wine "$@"; code=$?; wineserver -k; exit $code; } 2>&1 | cat' - "$@"
