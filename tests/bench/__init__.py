"""The benchmark. tests/bench/run.sh runs it; pytest never does."""
