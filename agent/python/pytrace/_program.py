"""Runs the `pytrace` program."""

from __future__ import annotations

import json
import os
import subprocess
import warnings
from typing import Any, Iterable, Mapping

from . import _places
from ._errors import Error, TraceError, TraceWarning, UsageError

_DONE, _USAGE, _DONE_WITH_DAMAGE = 0, 2, 3


def path() -> str:
    program = _places.program()
    if program is None:
        raise Error("the pytrace program is neither installed with this module nor on PATH")
    return program


def _text(value: object) -> str:
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return ",".join(map(_text, value))
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def flags(options: Mapping[str, object]) -> list[str]:
    """max_depth=3 is --max-depth=3, and from_ is --from. True is a bare flag; None and False none."""
    return [
        "--" + name.rstrip("_").replace("_", "-") + ("" if value is True else f"={_text(value)}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def report(command: str, traces: Iterable[str], options: Mapping[str, object], depth: int) -> Any:
    """A report's JSON. What the program says besides is a warning, `depth` frames above the caller."""
    done = subprocess.run(
        [path(), command, *flags(options), "--format=json", "--", *traces],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    lines = done.stderr.decode(errors="replace").splitlines()
    message = "\n".join(line.partition("pytrace: ")[2] or line for line in lines)
    if done.returncode == _USAGE:
        raise UsageError(message)
    if done.returncode not in (_DONE, _DONE_WITH_DAMAGE):
        raise TraceError(message or f"pytrace {command} ended with status {done.returncode}")
    if message:
        warnings.warn(message, TraceWarning, stacklevel=depth + 2)
    return json.loads(done.stdout)
