#!/bin/sh
# usage: refresh-loader-cache.sh LIBDIR
#
# Run by `meson install`, so that the bare LD_PRELOAD=libpytrace.so works, or says what would.
set -eu

# A staged installation is someone else's to finish.
[ -z "${DESTDIR:-}" ] || exit 0

PATH=$PATH:/usr/sbin:/sbin
if [ "$(id -u)" = 0 ]; then
    ldconfig || true
fi
if ! ldconfig -p 2>/dev/null | sed -n 's/.*libpytrace\.so .*=> //p' |
    xargs -r -d '\n' realpath -q | grep -qxF "$(realpath "$1/libpytrace.so")"; then
    echo "The dynamic loader does not search $1."
    echo "Use 'pytrace run', or LD_PRELOAD=$1/libpytrace.so, or add it to LD_LIBRARY_PATH."
fi
