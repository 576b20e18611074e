"""Checks corrected times against the untraced program's, and the factors that they rest on."""

import collections
import json
from statistics import median

import support

from . import tools
from .report import Figure, print_table, progress
from .tools import PYTRACE, UNTRACED

PASSES = 5  # through all the phases, in each process
PAIR = ("tiny_helper", "inline")

Times = collections.namedtuple("Times", "measured corrected")


def _run(python, tool, group):
    """Runs the phases in a new process. Gives {phase: its Times in each pass}."""
    with tools.scratch() as output:
        env = tools.environment(python, tool, output)
        # By -c, this folder's modules can't shadow the standard library's.
        command = (python.path, "-c", (tools.HERE / "phases.py").read_text(), group, str(PASSES))
        done = support.run(*command, cwd=output.parent, env=env, timeout=tools.TIMEOUT)
        found = {name: Times(ns, ns) for name, ns in json.loads(done.stdout).items()}
        if tool.is_pytrace:
            rows = {row["name"]: row for row in tools.report_of("summary", output)["functions"]}
            found = {
                name: Times(rows[name]["total_ns"], rows[name]["corrected_total_ns"])
                for name in found
            }
    phases = collections.defaultdict(list)
    for name, times in found.items():
        phases[name.partition("@")[0]].append(times)
    return phases


class Rounds:
    """The phases, untraced and under each of the tools, round after round."""

    def __init__(self, options, python, traced, group):
        self.count, self.runs = options.rounds, collections.defaultdict(list)
        for turn in range(options.rounds):
            progress(f"    round {turn + 1} of {options.rounds}")
            for tool in tools.rotated([UNTRACED, *traced], turn):
                self.runs[tool.name].append(_run(python, tool, group))

    def best(self, tool, turns=slice(None), key="corrected"):
        """Each phase's time in the pass that was fastest as measured. Choosing by the corrected
        time would favour the passes whose cost was overestimated."""
        runs = self.runs[tool.name][turns]
        return {
            phase: getattr(min(times for run in runs for times in run[phase]), key)
            for phase in runs[0]
        }

    def figure(self, label, unit, error, tool, key="corrected", **target):
        """error(the tool's times, the untraced times), from all rounds, and from parts of them."""

        def over(turns):
            return error(self.best(tool, turns, key), self.best(UNTRACED, turns))

        # One round seldom has a quiet pass of every phase, so the range is over pairs of them.
        samples = [over(slice(turn, turn + 2)) for turn in range(0, self.count, 2)]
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
    true = rounds.best(UNTRACED)
    columns = {
        f"{tool.name}, {key}": rounds.best(tool, key=key) for tool in traced for key in Times._fields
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
    traced = [tool for tool in _traced_tools(options) if tool.is_under_test]
    rounds = Rounds(options, python, traced, "calibrating")
    true = rounds.best(UNTRACED)
    ratios = {}
    for tool in traced:
        measured, corrected = (rounds.best(tool, key=key) for key in Times._fields)
        ratios[tool.name] = {
            phase: (measured[phase] - ns) / (measured[phase] - corrected[phase])
            for phase, ns in true.items()
        }
    rows = [[phase, *(f"{each[phase]:.2f}" for each in ratios.values())] for phase in true]
    print_table(f"Python {python.name}: real cost over estimated cost", ["", *ratios], rows)
    for name, each in ratios.items():
        label = f"{python.name}: {name}, real cost over estimated cost, median phase"
        yield Figure(label, median(each.values()), "×")
