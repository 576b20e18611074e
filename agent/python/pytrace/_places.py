"""Finds the `pytrace` program and libpytrace.so, without starting a process."""

from __future__ import annotations

import os
import sys

LIBRARY_NAME = "libpytrace.so"


def _program_directories() -> list[str]:
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # A package in PREFIX/lib/python3.N/site-packages has its program in PREFIX/bin.
    in_prefix = os.path.basename(packages) in ("site-packages", "dist-packages")
    beside = [os.path.normpath(os.path.join(packages, "../../../bin"))] if in_prefix else []
    on_path = os.environ.get("PATH", "").split(os.pathsep)
    return [*beside, *filter(os.path.isabs, on_path)]


def program() -> str | None:
    """The program that was installed with this package, else the first on PATH."""
    paths = (os.path.join(directory, "pytrace") for directory in _program_directories())
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def _loaded_library() -> str | None:
    try:
        with open("/proc/self/maps", "rb") as file:
            mappings = file.read().replace(b" (deleted)\n", b"\n")
    except OSError:
        return None
    before, name, _ = mappings.partition(f"/{LIBRARY_NAME}\n".encode())
    if not name:
        return None
    return os.fsdecode((before.rpartition(b"\n")[2] + name[:-1]).split(maxsplit=5)[5])


def _library_of_program() -> str | None:
    path = program()
    if path is None:
        return None
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(path)))
    # A build tree has the library in agent/, and an installation in one of the others.
    folders = ("agent", "lib", "lib64", "lib/" + getattr(sys.implementation, "_multiarch", ""))
    paths = (os.path.join(prefix, folder, LIBRARY_NAME) for folder in folders)
    return next(filter(os.path.isfile, paths), None)


def library() -> str | None:
    """The path of the agent that is already loaded, since a process must not load a second one.

    If none is loaded, this is the agent that was installed with the `pytrace` program.
    """
    return _loaded_library() or _library_of_program()
