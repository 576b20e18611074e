"""The public functions that control a recording: start, stop, trace, pause and resume."""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping

from . import _recorder, _settings
from ._codes import codes_in
from ._errors import UsageError
from ._reading import Path, Trace
from ._region import Region

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._settings import Settings

# The stacks of regions in this file use `+=` and `del`, because calls of append() and pop() would
# be recorded as C calls.
_started: list[Region] = []


def begin(output: Path | None, settings: Mapping[str, object]) -> Region:
    lines = settings.get("lines")
    patterns, codes = [], []
    for item in lines if isinstance(lines, (list, tuple, set)) else filter(None, [lines]):
        if isinstance(item, str):
            patterns.append(item)
        elif codes_in(item):
            codes += codes_in(item)
        else:
            raise UsageError(f"lines takes patterns and Python functions, not {item!r}")
    if (
        output is not None
        and not isinstance(output, (str, bytes))
        and not hasattr(output, "__fspath__")
    ):
        raise TypeError(f"output is a directory's path, not {output!r}")
    texts = _settings.to_text({**settings, "output": output, "lines": patterns or None})
    return _recorder.begin(texts, codes, scratch=False)


def start(output: Path | None = None, **settings: Unpack[Settings]) -> Trace:
    """Records every thread into the directory `output`, until stop().

    In a process that is already recording, it marks a region of that trace.
    """
    global _started
    region = begin(output, settings)
    _started += [region]
    return region


def stop() -> Trace:
    """Ends the recording or region that the latest start() began, and returns its Trace."""
    if not _started:
        raise UsageError("there is no pytrace.start() to stop")
    region = _started[-1]
    del _started[-1]
    _recorder.end(region)
    return region


class trace:
    """start() and stop() as a `with` statement, whose value is the Trace."""

    def __init__(self, output: Path | None = None, **settings: Unpack[Settings]) -> None:
        self._output, self._settings = output, settings
        self._regions: list[Region] = []

    def __enter__(self) -> Trace:
        region = begin(self._output, self._settings)
        self._regions += [region]
        return region

    def __exit__(self, *exception: object) -> None:
        region = self._regions[-1]
        del self._regions[-1]
        _recorder.end(region)


def pause() -> None:
    """Drops this process's events until resume()."""
    _recorder.set_paused(True)


def resume() -> None:
    """Records again after pause(), or after PYTRACE_START=paused."""
    _recorder.set_paused(False)
