"""Temporary directories for the profilers' traces."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile

_makers: dict[str, int] = {}


class Scratch:
    """A directory that goes with this object, or at exit. A forked child leaves it alone."""

    def __init__(self) -> None:
        self.path = ""
        self.path = tempfile.mkdtemp(prefix="pytrace-")
        _makers[self.path] = os.getpid()

    def __del__(self) -> None:
        if _makers:
            _remove(self.path)


def _remove(path: str) -> None:
    if _makers.pop(path, None) == os.getpid():
        shutil.rmtree(path, ignore_errors=True)


# Not weakref.finalize, which might run before the exit handlers that read these traces.
@atexit.register
def _remove_all() -> None:
    for path in list(_makers):
        _remove(path)
