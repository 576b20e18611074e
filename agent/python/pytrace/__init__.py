"""Marks regions of a pytrace trace, and reads traces.

with pytrace.span("load", rows=3):
    ...
pytrace.load("my-trace").summary()
"""

from ._agent import Span, counter, instant, recording, span
from ._errors import Error, TraceError, TraceWarning, UsageError

# A program that only marks spans should not wait for `typing`, or for the files below.
TYPE_CHECKING = False

_FILE_OF = {
    "Records": "_reading",
    "Trace": "_reading",
    "load": "_reading",
    "measure_time": "_measuring",
}

__all__ = [
    "Error",
    "Records",
    "Span",
    "Trace",
    "TraceError",
    "TraceWarning",
    "UsageError",
    "counter",
    "instant",
    "load",
    "measure_time",
    "recording",
    "span",
]

if TYPE_CHECKING:
    from ._measuring import measure_time
    from ._reading import Records, Trace, load
else:

    def __getattr__(name: str) -> object:
        if name not in _FILE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(__import__(_FILE_OF[name], globals(), level=1), name)
        globals()[name] = value
        return value

    def __dir__() -> "list[str]":
        return sorted({*globals(), *_FILE_OF})
