"""Imports the agent, which is also an extension module. That does not start a recording."""

from __future__ import annotations

import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

from . import _places

__all__ = ["Span", "counter", "instant", "recording", "span"]

TYPE_CHECKING = False
NAME = "pytrace._libpytrace"
INTERFACE = 1  # This must equal the number in agent/session/python_module.c.


def _import_library() -> str | None:
    """Puts the agent's module into sys.modules. Returns None, or the reason why that failed."""
    if sys.implementation.name != "cpython":
        return "the agent runs only in CPython"
    path = _places.library()
    if path is None:
        return f"{_places.LIBRARY_NAME} was not found; install pytrace again"
    loader = ExtensionFileLoader(NAME, path)
    try:
        module = loader.create_module(ModuleSpec(NAME, loader, origin=path))
        loader.exec_module(module)
    except ImportError as error:
        return f"cannot load {path}: {error}"
    except SystemError:
        return f"{path} does not support this version of Python"
    if module.INTERFACE != INTERFACE:
        return f"{path} is from another version of pytrace than {__file__}"
    sys.modules[NAME] = module
    return None


# A program that marks spans must also run without the agent. So a missing agent becomes an error
# only when the program starts a recording.
why_absent = _import_library()

if TYPE_CHECKING or why_absent is None:
    from ._libpytrace import Span, counter, instant, recording, span
else:
    from ._absent import Span, counter, instant, recording, span  # type: ignore[assignment]
