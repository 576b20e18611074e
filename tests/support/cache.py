"""Directories that are downloaded once and shared by every test process."""

import fcntl
import os
import shutil

import pytest

FETCH_TIMEOUT = 900


def cached(directory, what, fill, stamp_name=".complete"):
    """Returns `directory`. Calls fill(directory) first, unless an earlier call completed it."""
    stamp = directory / stamp_name
    if stamp.exists():
        return directory
    if os.environ.get("PYTRACE_TEST_QUICK"):
        pytest.skip(f"needs {what}, which tests/run.sh --full fetches")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(directory.with_name(directory.name + ".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists():
            shutil.rmtree(directory, ignore_errors=True)
            fill(directory)
            stamp.touch()
    return directory
