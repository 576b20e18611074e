"""Checks corrected times against the untraced program's, and the factors that they rest on.

A machine's speed can halve from one moment to the next, so two runs of a program can't be compared.
Instead an untraced process and the traced ones take turns on one core, each running the same phase
for about a millisecond, and a traced time is compared only with its untraced neighbour.
"""

import collections
import contextlib
import os
import subprocess
from statistics import median

import support

from . import tools
from .report import Figure, print_table, progress
from .tools import PYTRACE, UNTRACED

PASSES = 15  # through all the phases, in each process
PAIR = ("tiny_helper", "inline")

Times = collections.namedtuple("Times", "measured corrected")


class Runner:
    """A process of phases.py, which runs one phase whenever it is asked to."""

    def __init__(self, stack, python, tool, group, core):
        self.tool, self.output, self.timed = tool, stack.enter_context(tools.scratch()), {}
        self.process = stack.enter_context(
            subprocess.Popen(
                # By -c, this folder's modules can't shadow the standard library's.
                [python.path, "-c", (tools.HERE / "phases.py").read_text(), group],
                cwd=self.output.parent,
                env=support.clean_env(tools.environment(python, tool, self.output)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
        )
        os.sched_setaffinity(self.process.pid, {core})
        self.phases = self._answer().split()

    def _answer(self):
        line = self.process.stdout.readline()
        assert line, f"phases.py ended early under {self.tool.name}"
        return line

    def run(self, name):
        print(name, file=self.process.stdin, flush=True)
        self.timed[name] = int(self._answer())

    def finish(self):
        """Gives {phase: its Times in each pass}."""
        self.process.communicate(timeout=tools.TIMEOUT)
        found = {name: Times(ns, ns) for name, ns in self.timed.items()}
        if self.tool.is_pytrace:
            for row in tools.report_of("summary", self.output)["functions"]:
                if row["name"] in found:
                    found[row["name"]] = Times(row["total_ns"], row["corrected_total_ns"])
        return {phase: [found[f"{phase}@{n}"] for n in range(PASSES)] for phase in self.phases}


class Rounds:
    """The phases, untraced and under each of the tools, with new processes in each round."""

    def __init__(self, options, python, traced, group):
        self.count, self.runs = options.rounds, collections.defaultdict(list)
        cores = sorted(os.sched_getaffinity(0))
        for turn in range(options.rounds):
            progress(f"    round {turn + 1} of {options.rounds}")
            with contextlib.ExitStack() as stack:
                core = cores[turn % len(cores)]
                runners = [Runner(stack, python, t, group, core) for t in (UNTRACED, *traced)]
                for number in range(PASSES):
                    for phase in runners[0].phases:
                        for runner in tools.rotated(runners, number):
                            runner.run(f"{phase}@{number}")
                for runner in runners:
                    self.runs[runner.tool.name].append(runner.finish())

    def _passes(self, tool, phase, turns):
        return [times for run in self.runs[tool.name][turns] for times in run[phase]]

    def times(self, tool, turns=slice(None), key="corrected"):
        """Each phase's best untraced time, multiplied by the tool's median ratio to its untraced
        neighbour. Only the better half of the pairs counts, as judged by their measured times."""
        found = {}
        for phase in self.runs[UNTRACED.name][0]:
            true = [times.measured for times in self._passes(UNTRACED, phase, turns)]
            pairs = zip(self._passes(tool, phase, turns), true)
            pairs = sorted(pairs, key=lambda pair: pair[0].measured * pair[1])[: len(true) // 2]
            found[phase] = min(true) * median(getattr(times, key) / ns for times, ns in pairs)
        return found

    def figure(self, label, unit, error, tool, key="corrected", **target):
        """error(the tool's times, the untraced times), from all rounds, and from parts of them."""

        def over(turns):
            return error(self.times(tool, turns, key), self.times(UNTRACED, turns))

        samples = [over(slice(turn, turn + 1)) for turn in range(self.count)]
        halves = [over(slice(first, None, 2)) for first in (0, 1)] if self.count >= 4 else ()
        return Figure(label, over(slice(None)), unit, samples, halves=halves, **target)


def _shares(times, phases):
    total = sum(times[phase] for phase in phases)
    return {phase: 100 * times[phase] / total for phase in phases}


def _share_error(times, true, phases):
    shares, true_shares = _shares(times, phases), _shares(true, phases)
    return max(abs(shares[phase] - true_shares[phase]) for phase in phases)


def _library_error(times, true):
    return _share_error(times, true, [phase for phase in true if phase not in PAIR])


def _helper_error(times, true):
    return _share_error(times, true, PAIR)


def _length_error(times, true):
    return 100 * abs(sum(times.values()) / sum(true.values()) - 1)


CHECKS = (
    ("largest error in a library phase's share", "points", _library_error, 1.5),
    ("error in a tiny helper's share beside the inline loop", "points", _helper_error, 3),
    ("error in the whole run's length", "%", _length_error, 10),
)


def _traced_tools(options):
    """This build, any variants, and the release if it was chosen."""
    return [tool for tool in options.tools if tool.is_pytrace]


def _print_phases(python, rounds, traced):
    true = rounds.times(UNTRACED)
    columns = {
        f"{tool.name}, {key}": rounds.times(tool, key=key)
        for tool in traced
        for key in Times._fields
    }
    rows = [
        [phase, f"{ns / 1e6:.2f}", *(f"{times[phase] / ns:.2f}" for times in columns.values())]
        for phase, ns in true.items()
    ]
    header = ["", "untraced, ms", *columns]
    print_table(f"Python {python.name}: each phase's time, over untraced", header, rows)


def true_times(options, python):
    traced = _traced_tools(options)
    rounds = Rounds(options, python, traced, "judged")
    _print_phases(python, rounds, traced)
    for tool in traced:
        for what, unit, error, limit in CHECKS:
            label = f"{python.name}: {tool.name}, {what}"
            target = {"at_most": limit} if tool.is_under_test else {}
            yield rounds.figure(f"{label}, corrected", unit, error, tool, **target)
            if tool is PYTRACE:
                yield rounds.figure(f"{label}, as measured", unit, error, tool, "measured")


def calibration(options, python):
    """By how much each estimate of the cost would have to be multiplied to be right."""
    traced = _traced_tools(options)
    rounds = Rounds(options, python, traced, "calibrating")
    true = rounds.times(UNTRACED)
    ratios = {}
    for tool in traced:
        measured, corrected = (rounds.times(tool, key=key) for key in Times._fields)
        ratios[tool.name] = {
            phase: (measured[phase] - ns) / (measured[phase] - corrected[phase])
            for phase, ns in true.items()
        }
    rows = [[phase, *(f"{each[phase]:.2f}" for each in ratios.values())] for phase in true]
    print_table(f"Python {python.name}: real cost over estimated cost", ["", *ratios], rows)
    for name, each in ratios.items():
        label = f"{python.name}: {name}, real cost over estimated cost, median phase"
        yield Figure(label, median(each.values()), "×")
