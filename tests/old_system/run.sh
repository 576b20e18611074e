#!/usr/bin/env bash
# usage: tests/old_system/run.sh [PYTEST_ARGUMENT...]
#
# On x86-64: builds with the oldest supported compiler, Meson and libraries, and runs the result
# under glibc 2.28. Leaves a wheel for that glibc in build-old/wheelhouse.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"

install_packages build test old
build "$build_dir"
run_tool -m pytest -q "$root/tests/old_system/oldest.py" "$@"
