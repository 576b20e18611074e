"""The package's exceptions."""

import sys


class Error(Exception):
    """The base of pytrace's own exceptions."""


class UsageError(Error, ValueError):
    """An option or a value is not accepted, or calls came in the wrong order."""


class TraceError(Error):
    """A trace can't be read or written."""


class TraceWarning(UserWarning):
    """A result is usable, but may mislead, for example because events are missing."""


def warn(message: str, category: "type[Warning]" = TraceWarning) -> None:
    """Issues a warning that points to the nearest caller outside this package."""
    import warnings

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
