#!/usr/bin/env bash
# Installs the programs that the tests start, where apt can do so with no password.
set -euo pipefail

# Each program, with the Debian package that has it.
missing=()
for need in git:git git-lfs:git-lfs gpg:gnupg tmux:tmux ip:iproute2 ssh:openssh-client \
    curl:curl bwrap:bubblewrap socat:socat rg:ripgrep; do
    PATH="$PATH:/usr/sbin:/sbin" command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
/usr/bin/python3 -c "import fusepy" 2>/dev/null || missing+=(python3-fusepy)
[ "${#missing[@]}" -gt 0 ] || exit 0

sudo=$([ "$(id -u)" = 0 ] || echo "sudo -n")
if command -v apt-get >/dev/null && $sudo true 2>/dev/null; then
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
else
    echo "Some tests will skip. On Debian or Ubuntu, run: sudo apt-get install ${missing[*]}" >&2
fi
