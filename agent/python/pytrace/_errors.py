"""The package's exceptions."""


class Error(Exception):
    """The base of pytrace's own exceptions."""


class UsageError(Error, ValueError):
    """An option or a value is not accepted."""


class TraceError(Error):
    """A trace can't be read or written."""


class TraceWarning(UserWarning):
    """A result is usable, but there is something to know about it, such as missing events."""
