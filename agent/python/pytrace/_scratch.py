"""Temporary directories for the profilers' traces."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile

_root: Scratch | None = None


class Scratch:
    """A directory that is deleted with this object or at exit, but never by a forked child."""

    _maker = 0

    def __init__(self, parent: str | None) -> None:
        self.path = tempfile.mkdtemp(prefix="pytrace-", dir=parent)
        self._maker = os.getpid()

    def remove(self) -> None:
        if self._maker and self._maker == os.getpid():
            self._maker = 0
            shutil.rmtree(self.path, ignore_errors=True)

    def __del__(self) -> None:
        if _root:
            self.remove()


def prepare() -> str:
    """Creates the parent of all scratch directories, and returns its path.

    Forked workers run no exit handlers, so their directories are deleted along with this one.
    """
    global _root
    if _root is None or not os.path.isdir(_root.path):
        _root = Scratch(None)
    return _root.path


# This does not use weakref.finalize, which might run before the exit handlers that read the traces.
@atexit.register
def _remove_all() -> None:
    global _root
    if _root:
        _root.remove()
    _root = None
