"""LineProfiler, with the methods and results of line_profiler's."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
import weakref
from types import CodeType, ModuleType
from typing import Any, Callable, TextIO, TypeVar

from . import _decorators, _recorder, _scratch
from ._codes import functions_in, name_of
from ._errors import warn
from ._line_stats import Key, LineStats, show_text
from ._reading import Path
from ._region import Region

_T = TypeVar("_T")


def _key_of(code: CodeType) -> Key:
    return code.co_filename, code.co_firstlineno, name_of(code)


def _place(file: str, line: int, name: str) -> Key:
    """A key that is the same for a code object and for that function's rows in a trace."""
    return os.fsencode(file).decode(errors="backslashreplace"), line, name.rpartition(".")[2]


class LineProfiler:
    """Times the lines of its functions, in every thread, while it is enabled."""

    timer_unit = 1e-9

    def __init__(self, *functions: object) -> None:
        self.functions: list[Any] = []
        self.enable_count = 0
        self._codes: list[CodeType] = []
        self._current: Region | None = None
        self._unread: list[Region] = []
        self._sums: dict[Key, dict[int, tuple[int, int]]] = {}
        _profilers.add(self)
        _scratch.prepare()
        for function in functions:
            self.add_function(function)

    def add_function(self, func: object) -> None:
        functions = functions_in(func)
        if not functions:
            warn(f"Could not extract a code object for the object {func!r}", UserWarning)
        with _recorder.lock:
            for function in functions:
                self._add(function)

    def add_callable(self, func: object) -> int:
        """Like add_function, but never warns. Returns 1 if it found a function, else 0."""
        found = bool(functions_in(func))
        if found:
            self.add_function(func)
        return int(found)

    def add_class(self, cls: type) -> int:
        """Adds the class's methods, and returns their number."""
        return sum(map(self.add_callable, functions_in(cls)))

    def add_module(self, mod: ModuleType) -> int:
        """Adds the functions and methods that the module defines, and returns their number."""
        own = [v for v in vars(mod).values() if getattr(v, "__module__", None) == mod.__name__]
        return sum(self.add_callable(f) for value in own for f in functions_in(value))

    def _add(self, function: Any) -> None:
        code = function.__code__
        if function not in self.functions:
            self.functions.append(function)
        if not any(code is known for known in self._codes):
            self._codes.append(code)
            self._sums.setdefault(_key_of(code), {})
            if self._current:
                # Start a new region, to leave out any lines of this function that were timed for
                # another profiler before now.
                self._close()
                self.enable()

    def __call__(self, func: _T) -> _T:
        """Adds the function, and enables the profiler for each of its calls."""
        self.add_function(func)
        wrapper: _T = self._wrap(func)
        return wrapper

    def _wrap(self, thing: Any) -> Any:
        if isinstance(thing, property):
            parts = (part and self._wrap(part) for part in (thing.fget, thing.fset, thing.fdel))
            return type(thing)(*parts, doc=thing.__doc__)  # type: ignore[misc]
        if isinstance(thing, functools.cached_property):
            return type(thing)(self._wrap(thing.func))
        if isinstance(thing, functools.partialmethod):
            return type(thing)(self._wrap(thing.func), *thing.args, **thing.keywords)
        if not isinstance(thing, type):
            return _decorators.decorate(self, thing)
        for name, member in list(vars(thing).items()):
            if inspect.isfunction(member) or isinstance(
                member, (classmethod, staticmethod, property)
            ):
                setattr(thing, name, self._wrap(member))
        return thing

    def enable(self) -> None:
        with _recorder.lock:
            if self._current:
                return
            last = self._unread[-1] if self._unread else None
            joins = last and last.codes == self._codes and _recorder.untimed_since(last)
            region = self._current = _recorder.begin(None, self._codes, scratch=True)
            # Reading a region runs the pytrace program, so consecutive regions are merged.
            if last and joins and (last.path, last.pid) == (region.path, region.pid):
                region.from_ns = self._unread.pop().from_ns

    def _close(self) -> None:
        region, self._current = self._current, None
        if region:
            _recorder.end(region)
            self._unread.append(region)

    def disable(self) -> None:
        with _recorder.lock:
            self._close()

    def enable_by_count(self) -> None:
        with _recorder.lock:
            if not self.enable_count:
                self.enable()
            self.enable_count += 1

    def disable_by_count(self) -> None:
        with _recorder.lock:
            if self.enable_count:
                self.enable_count -= 1
                if not self.enable_count:
                    self._close()

    def __enter__(self) -> LineProfiler:
        self.enable_by_count()
        return self

    def __exit__(self, *exception: object) -> None:
        self.disable_by_count()

    def _begin(self, call: object, resumes: bool) -> None:
        self.enable_by_count()

    def _suspend(self, call: object) -> None:
        self.disable_by_count()

    def runcall(self, func: Callable[..., _T], /, *args: Any, **kw: Any) -> _T:
        with self:
            return func(*args, **kw)

    def runctx(self, cmd: str | CodeType, globals: dict[str, Any], locals: Any) -> LineProfiler:
        with self:
            exec(cmd, globals, locals)
        return self

    def run(self, cmd: str | CodeType) -> LineProfiler:
        names = vars(sys.modules["__main__"])
        return self.runctx(cmd, names, names)

    def _read(self, region: Region) -> None:
        keys = {_place(*key): key for key in map(_key_of, region.codes)}
        for row in region.own().lines():
            key = keys.get(_place(row["file"], row["first_line"], row["name"]))
            if key and row["hits"]:
                hits, time = self._sums[key].get(row["line"], (0, 0))
                self._sums[key][row["line"]] = hits + row["hits"], time + row["innermost_ns"]

    def get_stats(self) -> LineStats:
        with _recorder.lock:
            enabled = self._current is not None
            self._close()
            _recorder.settle()
            try:
                while self._unread:
                    self._read(self._unread[-1])
                    self._unread.pop()
            finally:
                if enabled:
                    self.enable()
            timings = {
                key: [(line, *lines[line]) for line in sorted(lines)]
                for key, lines in self._sums.items()
            }
        return LineStats(timings, self.timer_unit)

    def print_stats(
        self,
        stream: TextIO | None = None,
        output_unit: float | None = None,
        stripzeros: bool = False,
        details: bool = True,
        summarize: bool = False,
        sort: bool = False,
        rich: bool = False,
    ) -> None:
        stats = self.get_stats()
        show_text(
            stats.timings, stats.unit, output_unit, stream, stripzeros, details, summarize, sort
        )

    def dump_stats(self, filename: Path) -> None:
        self.get_stats().to_file(filename)


_profilers: weakref.WeakSet[LineProfiler] = weakref.WeakSet()


def _restart_in_child() -> None:
    """Resets the profilers in a forked child, which counts from zero."""
    enabled = [profiler for profiler in _profilers if profiler._current]
    for profiler in _profilers:
        profiler._close()
        profiler._unread.clear()
        profiler._sums = {key: {} for key in profiler._sums}
    _recorder.settle()
    for profiler in enabled:
        profiler.enable()


@atexit.register
def _read_at_exit() -> None:
    """Reads the temporary traces before they are deleted, for any exit handler that runs later."""
    for profiler in list(_profilers):
        profiler.disable()
        if any(region.scratch for region in profiler._unread):
            profiler.get_stats()
    _recorder.settle()


os.register_at_fork(after_in_child=_restart_in_child)
