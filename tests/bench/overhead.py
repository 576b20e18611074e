"""What tracing costs a running program: time, trace size and instructions."""

import collections
import re
from statistics import median

import support

from . import tools
from .report import Figure, print_table
from .tools import EMPTY, PYTRACE, UNTRACED

OVER_EMPTY_HOOK = {"3.11": 1.25, "3.13": 1.20}
CALL_HEAVY = ("richards", "deltablue", "hexiom")


def overhead(options, python):
    """Each benchmark's best time under each tool, as a ratio; then the median over benchmarks."""
    usable = tools.working(python, options.tools)
    benchmarks = options.benchmarks or list(tools.LOOPS)
    seconds, infos = collections.defaultdict(list), collections.defaultdict(dict)
    for turn in range(options.rounds):
        for name in benchmarks:
            for tool in tools.rotated(usable, turn):
                with tools.scratch() as output:
                    readings = tools.run_workload(python, tool, [name], output)
                    seconds[tool.name, name].append(readings["seconds"])
                    if tool.is_pytrace:
                        infos[tool.name][name] = tools.trace_info(output)

    def ratio(tool, base, name):
        return min(seconds[tool.name, name]) / min(seconds[base.name, name])

    def slowdown(tool, base, **target):
        def in_round(turn):
            return median(
                seconds[tool.name, b][turn] / seconds[base.name, b][turn] for b in benchmarks
            )

        value = median(ratio(tool, base, name) for name in benchmarks)
        samples = list(map(in_round, range(options.rounds)))
        return Figure(f"{python.name}: {tool.name} over {base.name}", value, "×", samples, **target)

    traced = [tool for tool in usable if tool is not UNTRACED]
    sizes = {t: {b: i["bytes"] / i["events"] for b, i in runs.items()} for t, runs in infos.items()}
    print_table(
        f"Python {python.name}: time over untraced, best of {options.rounds}; saving is left out",
        ["", "untraced, ms", *(t.name for t in traced), *(f"{t}, B/event" for t in sizes)],
        [
            [
                name,
                f"{min(seconds[UNTRACED.name, name]) * 1e3:.1f}",
                *(f"{ratio(tool, UNTRACED, name):.2f}" for tool in traced),
                *(f"{size[name]:.2f}" for size in sizes.values()),
            ]
            for name in benchmarks
        ],
    )
    for tool in traced:
        yield slowdown(tool, UNTRACED)
        if tool.is_pytrace and EMPTY in usable:
            target = OVER_EMPTY_HOOK.get(python.series) if tool is PYTRACE else None
            yield slowdown(tool, EMPTY, at_most=target)
    for name, size in sizes.items():
        label, target = f"{python.name}: {name}", 1 if name == PYTRACE.name else None
        total = sum(info["bytes"] for info in infos[name].values())
        events = sum(info["events"] for info in infos[name].values())
        yield Figure(f"{label}, median size", median(size.values()), "B/event", at_most=target)
        yield Figure(f"{label}, size of all traces", total / events, "B/event", at_most=target)


def callgrind(options, python):
    """Instructions that a tool adds to an event: those of a second repeat, less the untraced."""
    benchmarks = options.benchmarks or CALL_HEAVY

    def instructions(tool, repeats):
        with tools.scratch() as output:
            counts = output.with_name("callgrind.out")
            wrapper = (
                support.need("valgrind"),
                "--tool=callgrind",
                f"--callgrind-out-file={counts}",
            )
            tools.run_workload(python, tool, benchmarks, output, repeats, wrapper)
            return int(re.search(r"^(?:summary|totals): (\d+)", counts.read_text(), re.M)[1])

    def events(repeats):
        with tools.scratch() as output:
            tools.run_workload(python, PYTRACE, benchmarks, output, repeats)
            return tools.trace_info(output)["events"]

    count = events(2) - events(1)
    cost = {}
    for tool in tools.working(python, options.tools):
        cost[tool.name] = (instructions(tool, 2) - instructions(tool, 1)) / count
        bases = [UNTRACED, EMPTY] if tool.is_pytrace else [UNTRACED]
        for base in (base for base in bases if base is not tool and base.name in cost):
            added = cost[tool.name] - cost[base.name]
            yield Figure(
                f"{python.name}: {tool.name} over {base.name}", added, "instructions/event"
            )
