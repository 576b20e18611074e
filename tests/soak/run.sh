#!/usr/bin/env bash
# Keeps a flight recorder on gunicorn under steady load, and checks that nothing grows. See --help.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"

install_packages build test
build "$build_dir"
run_tool "$root/tests/soak/gunicorn_soak.py" "$@"
