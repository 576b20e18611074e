"""The package's exceptions."""

import sys


class Error(Exception):
    """The base of pytrace's own exceptions."""


class UsageError(Error, ValueError):
    """An option or a value is not accepted, or a call is out of turn."""


class TraceError(Error):
    """A trace can't be read or written."""


class TraceWarning(UserWarning):
    """A result is usable, but there is something to know about it, such as missing events."""


def warn(message: str, category: "type[Warning]" = TraceWarning) -> None:
    """Warns at the nearest line that is not this package's."""
    import warnings

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
