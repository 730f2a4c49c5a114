#!/usr/bin/env bash
# setup.sh DIR PYTHON: makes DIR a Debian 13 with Wine, and the Windows builds of Python, git and Claude
# Code. Debian 12's Wine runs neither claude.exe nor pydantic. A finished step is not done again.
set -euo pipefail
root=$1
python=$2
cd "$(dirname "$0")/../.."

[ "$(id -u) $(uname -m)" = "0 x86_64" ] || { echo "This needs root on x86-64 Linux." >&2; exit 1; }
for program in apt-get npm micromamba; do
    command -v $program >/dev/null || { echo "Install $program first." >&2; exit 1; }
done

inside() {
    env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$(command -v chroot)" "$root" "$@"
}

wine() { "$python" -m tests.isolated bash tests/windows/wine.sh "$root" "$@"; }

set_up_debian() {
    command -v debootstrap >/dev/null || { apt-get update -qq; apt-get install -y -qq debootstrap; }
    debootstrap --variant=minbase trixie "$root" >/dev/null
}

set_up_wine() {
    inside apt-get install -y -qq --no-install-recommends wine wine64 >/dev/null
}

set_up_python() {
    micromamba create -q -y -p "$root/opt/python" -c conda-forge --platform win-64 python=3.13
}

set_up_claude() {
    mkdir -p "$root/opt/claude"
    (cd "$root/opt/claude" && npm pack --silent @anthropic-ai/claude-code-win32-x64@2.1.358 &&
        tar xzf ./*.tgz --strip-components=1 && rm ./*.tgz)
}

set_up_compiler() {
    sed -n 's/^deb /deb-src /p' "$root/etc/apt/sources.list" >"$root/etc/apt/sources.list.d/src.list"
    inside apt-get update -qq
    inside apt-get install -y -qq --no-install-recommends \
        gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev make xz-utils >/dev/null
    inside sh -c 'mkdir -p /src/git && cd /src && apt-get source -qq --download-only git &&
        tar xf git_*.orig.tar.xz -C git --strip-components=1'
}

# No registry has git for Windows, so Debian's source is built, without what needs a network.
set_up_git() {
    inside sh -e <<'SCRIPT'
cd /src/git
sed -i -E 's/^(#include )([<"][A-Z][A-Za-z]*\.h[>"])/\1\L\2/' compat/*.c compat/*/*.c
# Wine's pipes have no name.
sed -i 's/name = nameinfo->Name.Buffer;/if (!(name = nameinfo->Name.Buffer)) return;/' compat/winansi.c
make -s -j2 git.exe uname_S=MINGW MSYSTEM=MINGW64 CFLAGS='-O0 -std=gnu17 -w' \
    CC=x86_64-w64-mingw32-gcc AR=x86_64-w64-mingw32-ar RC='x86_64-w64-mingw32-windres -O coff' \
    NO_OPENSSL=1 NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_ICONV=1 USE_LIBPCRE= USE_NED_ALLOCATOR= \
    LDFLAGS=-static
mkdir -p /opt/git/bin
cp git.exe /opt/git/bin/
SCRIPT
}

set_up_packages() {
    local tools=(editables hatchling hypothesis pytest pytest-timeout)
    # pip judges markers by the system that it runs on, so what only Windows needs is named.
    "$python" -m pip download -q -d "$root/opt/wheels" --only-binary=:all: --platform win_amd64 \
        --python-version 3.13 . "${tools[@]}" colorama
    wine 'Z:\opt\python\python.exe' -m venv 'Z:\opt\venv'
    wine 'Z:\opt\venv\Scripts\python.exe' -m pip install -q --no-index -f 'Z:\opt\wheels' \
        -e . "${tools[@]}"
}

[ "$root/.done-packages" -nt pyproject.toml ] || rm -f "$root/.done-packages"
for name in debian wine python claude compiler git packages; do
    [ -e "$root/.done-$name" ] || { echo "Setting up $name"; "set_up_$name"; touch "$root/.done-$name"; }
done
