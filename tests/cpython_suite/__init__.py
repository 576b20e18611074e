"""CPython's own tests, untraced and traced. `tests/cpython_suite/run.sh --help` says how."""
