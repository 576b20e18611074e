"""Interleaved runs of programs under tools, and the figures that compare them."""

import collections
import functools
import math
from statistics import median

import pytest

from . import tools
from .report import Figure, print_table, progress
from .tools import UNTRACED


@functools.lru_cache(maxsize=None)
def _size(python, name, seconds):
    if name in tools.SIZES:
        return max(1, round(tools.SIZES[name] * seconds / tools.DEFAULT_SECONDS))
    with tools.scratch() as output:
        readings = tools.run_workload(python, UNTRACED, tools.usual_sizes([name]), output)
    return max(1, round(tools.LOOPS[name] * seconds / readings["work_cpu"]))


@functools.lru_cache(maxsize=None)
def _size_lasting(python, name, seconds):
    """A size at which the untraced program works for at least this long on this machine."""
    size = tools.SIZES[name]
    while True:
        with tools.scratch() as output:
            readings = tools.run_workload(python, UNTRACED, {name: size}, output)
        # A busy machine stretches wall time, and threads add up their CPU time.
        took = min(readings["seconds"], readings["work_cpu"])
        if took >= seconds:
            return size
        size = math.ceil(size * 1.25 * seconds / took)


def part_of_added(ours, theirs, untraced):
    """Our added time over theirs. If noise hides all of theirs, the figure counts against us."""
    return (ours - untraced) / (theirs - untraced) if theirs > untraced else math.inf


def _reason(error):
    lines = str(error).strip().splitlines()
    if isinstance(error, pytest.skip.Exception):
        return lines[-1]
    cause = next((line for line in reversed(lines) if "rror" in line), "")
    return f"{lines[0].partition(':')[0]} {cause}"[:200]


class Trials:
    """Runs each program under each tool, round after round.

    `inspect` may add readings to each run. With `lasting`, each program is enlarged until it works
    for that many seconds.
    """

    def __init__(self, options, python, chosen, programs, inspect=None, lasting=None):
        self.python, self.programs = python, list(programs)
        self.runs = collections.defaultdict(list)
        self._failures = collections.defaultdict(list)
        self._failed = set()
        chosen = tools.distinct_on(python, chosen)
        sizes = {
            name: _size_lasting(python, name, lasting)
            if lasting
            else _size(python, name, options.seconds)
            for name in self.programs
        }
        for turn in range(options.rounds):
            progress(f"    round {turn + 1} of {options.rounds}")
            due = [tool for tool in chosen if turn < options.slow_rounds or not tool.slow]
            for place, name in enumerate(self.programs):
                for tool in tools.rotated(due, turn + place):
                    if (tool.name, name) not in self._failed:
                        self._run(tool, name, sizes[name], inspect)
        for (tool, reason), names in self._failures.items():
            where = "" if len(names) == len(self.programs) else f" ({', '.join(names)})"
            print(f"{tool} would not run on {python.name}{where}: {reason}")
        self.tools = [tool for tool in chosen if self.ran(tool)]

    def _run(self, tool, name, size, inspect):
        with tools.scratch() as output:
            try:
                run = tools.run_workload(self.python, tool, {name: size}, output)
            except (AssertionError, pytest.skip.Exception) as error:
                if tool.is_under_test or tool is UNTRACED:
                    raise
                self._failures[tool.name, _reason(error)].append(name)
                self._failed.add((tool.name, name))
                return
            run["size"] = size
            run["bytes"] = sum(file.stat().st_size for file in output.parent.glob("trace.*"))
            if tool.is_pytrace:
                info = tools.trace_info(output)
                run.update({key: info[key] for key in ("bytes", "events", "lost_events")})
            run.update(inspect(tool, output, run) if inspect else {})
        self.runs[tool.name, name].append(run)

    def ran(self, tool):
        return [
            name
            for name in self.programs
            if self.runs.get((tool.name, name)) and (tool.name, name) not in self._failed
        ]

    def best(self, tool, name, key="seconds", turns=slice(None)):
        return min(run[key] for run in self.runs[tool.name, name][turns])

    def figure(self, label, unit, formula, using, key="seconds", names=None, **target):
        """The median over programs of formula(a reading for each tool in `using`)."""

        def combine(readings):
            return median(formula(*each) for each in readings)

        return self.combined_figure(label, unit, combine, using, key, names, **target)

    def combined_figure(self, label, unit, combine, using, key="seconds", names=None, **target):
        """Yields combine(for each program, a reading for each tool in `using`), if they all ran.

        A reading is the best of the rounds that all those tools ran in.
        """
        names = [n for n in names or self.programs if all(n in self.ran(tool) for tool in using)]
        if not names:
            return
        rounds = min(len(self.runs[tool.name, name]) for tool in using for name in names)

        def over(turns):
            return combine([[self.best(t, n, key, turns) for t in using] for n in names])

        samples = [over(slice(turn, turn + 1)) for turn in range(rounds)]
        halves = [over(slice(first, rounds, 2)) for first in (0, 1)] if rounds >= 4 else ()
        label = f"{self.python.name}: {label}"
        yield Figure(label, over(slice(rounds)), unit, samples, halves=halves, **target)

    def ratio(self, tool, base, what="time", **details):
        label = f"{what}, {tool.name} over {base.name}"
        return self.figure(label, "×", lambda a, b: a / b, (tool, base), **details)

    def added(self, tool, peer, what="added time", **details):
        """What `tool` adds to the untraced time, as a part of what `peer` adds."""
        label = f"{what}, {tool.name} over {peer.name}"
        return self.figure(label, "×", part_of_added, (tool, peer, UNTRACED), **details)

    def added_of_medians(self, tool, peer, **details):
        """Like added(), but compares the two tools' median slowdowns.

        Programs that make few calls disturb this figure less, since it never divides by their
        added time.
        """

        def combine(readings):
            ours, theirs = (median(each[i] / each[2] for each in readings) for i in (0, 1))
            return part_of_added(ours, theirs, 1)

        label = f"added time of the median slowdown, {tool.name} over {peer.name}"
        return self.combined_figure(label, "×", combine, (tool, peer, UNTRACED), **details)

    def print_ratios(self, title, key="seconds"):
        traced = [tool for tool in self.tools if tool is not UNTRACED]
        rows = []
        for name in self.programs:
            base = self.best(UNTRACED, name, key)
            cells = [
                f"{self.best(tool, name, key) / base:.2f}" if name in self.ran(tool) else "failed"
                for tool in traced
            ]
            rows.append([name, f"{base * 1e3:.0f}", *cells])
        header = ["", "untraced, ms", *(tool.name for tool in traced)]
        print_table(f"Python {self.python.name}: {title}, over untraced", header, rows)
