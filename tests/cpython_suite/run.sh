#!/usr/bin/env bash
# Builds pytrace, and runs CPython's own tests untraced and traced. See --help.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"

install_packages build test
build "$build_dir"
run_tool -m cpython_suite "$@"
