"""Reads traces, by running the `pytrace` program."""

from __future__ import annotations

import json
import os
from typing import Any, Dict, Iterable, List, Union

from . import _program
from ._errors import Error, TraceError

Path = Union[str, "os.PathLike[str]"]


class Records(List[Dict[str, Any]]):
    """A report's rows. `details` has the rest of its JSON, such as `truncated`."""

    def __init__(self, rows: Iterable[dict[str, Any]], details: dict[str, Any]) -> None:
        super().__init__(rows)
        self.details = details

    def to_pandas(self) -> Any:
        """The rows as a DataFrame, with `details` as its `attrs`."""
        frame = import_pandas().DataFrame(list(self))
        frame.attrs.update(self.details)
        return frame


def import_pandas() -> Any:
    try:
        return __import__("pandas")
    except ImportError as error:
        raise Error(f"a DataFrame needs pandas: {error}") from error


class Trace:
    """A trace, or a part of one.

    Each method takes its command's options as keywords: `max_depth=3` is `--max-depth 3`, `from_`
    is `--from`, and a list is joined with commas.
    """

    _expected: tuple[str, ...] = ()

    def __init__(self, paths: Iterable[Path], **selection: object) -> None:
        self.paths = [os.path.abspath(path) for path in paths]
        self._selection = selection

    def __repr__(self) -> str:
        return f"<pytrace.Trace {', '.join(self.paths)}>"

    @property
    def path(self) -> str:
        """The trace's directory, or the first of several."""
        return self.paths[0]

    def summary(self, **options: object) -> Records:
        """A row for each function."""
        return self._records("summary", "functions", options)

    def calls(self, of: str | Iterable[str], **options: object) -> Records:
        """A row for each of the longest calls of the functions that the patterns match."""
        return self._records("calls", "calls", {"of": of, **options})

    def tree(self, **options: object) -> Records:
        """A row for each node of the call tree; with `call=ID`, of that one call's tree."""
        return self._records("tree", "nodes", options)

    def waits(self, **options: object) -> Records:
        """A row for each function that waited, by cause and target."""
        return self._records("waits", "waits", options)

    def events(self, **options: object) -> Records:
        """A row for each event, one thread after another."""
        return self._records("events", "events", options)

    def memory(self, **options: object) -> Records:
        """A row for each function that allocated. `details["processes"]` has the peaks."""
        return self._records("memory", "functions", options)

    def lines(self, **options: object) -> Records:
        """A row for each line of the functions that were timed line by line."""
        functions = self._records("lines", "functions", options)
        rows = (
            {"name": f["name"], "module": f["module"], "file": f["file"], "first_line": f["line"]}
            for f in functions
        )
        lines = ({**row, **line} for row, f in zip(rows, functions) for line in f["lines"])
        return Records(lines, functions.details)

    def info(self) -> dict[str, Any]:
        """The whole run's processes, threads, size and losses."""
        run = _program.flags({"run": self._selection.get("run")})
        info: dict[str, Any] = json.loads(
            self._run("info", *run, "--format=json", "--", *self.paths)
        )
        return info

    def text(self, command: str = "summary", **options: object) -> str:
        """A command's text report, as it would be printed."""
        return self._report(command, options).decode()

    def convert(self, output: Path, **options: object) -> None:
        """Exports the trace. The `format` option chooses the format, or else the extension does."""
        self._run("convert", *self._arguments({"output": os.path.abspath(output), **options}))

    def _run(self, *arguments: str) -> bytes:
        return _program.run(*arguments, expected=self._expected)

    def _selected(self) -> dict[str, object]:
        return self._selection

    def _arguments(self, options: dict[str, object]) -> list[str]:
        return [*_program.flags({**self._selected(), **options}), "--", *self.paths]

    def _report(self, command: str, options: dict[str, object]) -> bytes:
        return self._run(command, *self._arguments(options))

    def _records(self, command: str, key: str, options: dict[str, object]) -> Records:
        report = json.loads(self._report(command, {**options, "format": "json"}))
        return Records(report.pop(key), report)


def load(path: Path, *more: Path, **selection: object) -> Trace:
    """The trace in these directories and files. The keywords apply to each of its reports."""
    for each in (path, *more):
        try:
            os.stat(each)
        except OSError as error:
            raise TraceError(f"cannot read {os.fsdecode(each)}: {error.strerror}") from error
    return Trace((path, *more), **selection)
