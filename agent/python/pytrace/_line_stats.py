"""line_profiler's data structure for line timings, its text report and its .lprof file."""

from __future__ import annotations

import dataclasses
import inspect
import linecache
import pickle
import sys
from typing import Any, Dict, Iterator, List, TextIO, Tuple

from ._reading import Path

Key = Tuple[str, int, str]
Lines = List[Tuple[int, int, int]]
Timings = Dict[Key, Lines]

_HEADINGS = ("Line #", "Hits", "Time", "Per Hit", "% Time")
_LEAST_WIDTHS = (6, 9, 12, 8, 8)


@dataclasses.dataclass
class LineStats:
    """`timings` is {(file, first line, name): [(line, hits, time)]}, in `unit` seconds."""

    timings: Timings
    unit: float

    def print(self, stream: TextIO | None = None, **options: Any) -> None:
        show_text(self.timings, self.unit, stream=stream, **options)

    def to_file(self, filename: Path) -> None:
        """Writes a pickle of line_profiler's own class, which need not be installed here."""
        arguments = pickle.dumps((self.timings, self.unit), protocol=2)
        start, body = arguments[:2], arguments[2:-1]
        with open(filename, "wb") as file:
            file.write(start + pickle.GLOBAL + b"line_profiler._line_profiler\nLineStats\n")
            file.write(body + pickle.REDUCE + pickle.STOP)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "line_profiler" and name == "LineStats":
            return LineStats
        raise pickle.UnpicklingError(f"this is no .lprof file: it refers to {module}.{name}")


def load_stats(filename: Path) -> LineStats:
    """Reads an .lprof file. Unlike a plain unpickling, it runs no code from the file."""
    with open(filename, "rb") as file:
        stats = _Unpickler(file).load()
    if not isinstance(stats, LineStats):
        raise pickle.UnpicklingError(f"this is no .lprof file: it holds a {type(stats).__name__}")
    return stats


def _total(lines: Lines) -> int:
    return sum(time for _, _, time in lines)


def _function_report(key: Key, lines: Lines, unit: float, output_unit: float) -> Iterator[str]:
    file, first, name = key
    total, scale = _total(lines), unit / output_unit
    linecache.checkcache(file)
    block = linecache.getlines(file)[first - 1 :]
    source = dict(enumerate(inspect.getblock(block) if block else [], first))
    figures = {
        line: (
            str(hits),
            f"{time * scale:.1f}",
            f"{time * scale / hits:.1f}",
            f"{100 * time / total:.1f}" if total else "",
        )
        for line, hits, time in lines
    }
    numbers = sorted({*source, *figures})
    rows = [_HEADINGS, *((str(n), *figures.get(n, ("",) * 4)) for n in numbers)]
    widths = [max(least, *map(len, column)) for least, column in zip(_LEAST_WIDTHS, zip(*rows))]
    texts = ["Line Contents", *(source.get(n, "").rstrip("\r\n") for n in numbers)]
    table = [" ".join(map(str.rjust, row, widths)) + "  " + t for row, t in zip(rows, texts)]
    yield f"Total time: {total * unit:g} s\nFile: {file}\nFunction: {name} at line {first}"
    if not source:
        yield "Its source was not found."
    yield from ("", table[0], "=" * len(table[0]), *table[1:], "")


def show_text(
    stats: Timings,
    unit: float,
    output_unit: float | None = None,
    stream: TextIO | None = None,
    stripzeros: bool = False,
    details: bool = True,
    summarize: bool = False,
    sort: bool = False,
    rich: bool = False,
) -> None:
    """Prints line_profiler's report, with times in `output_unit` seconds. `rich` has no effect."""
    output_unit = output_unit or unit
    keys = sorted(key for key, lines in stats.items() if lines or not stripzeros)
    if sort:
        keys.sort(key=lambda key: _total(stats[key]))
    report = [f"Timer unit: {output_unit:g} s", ""]
    for key in keys if details else ():
        report += _function_report(key, stats[key], unit, output_unit)
    for key in keys if summarize else ():
        report.append("{:6.2f} seconds - {}:{} - {}".format(_total(stats[key]) * unit, *key))
    (stream or sys.stdout).write("\n".join(report) + "\n")
