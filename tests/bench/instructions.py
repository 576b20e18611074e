"""What tracing costs in instructions, which a busy machine does not change."""

import re

import support

from . import tools
from .report import Figure
from .tools import EMPTY, PYTRACE, UNTRACED

CALL_HEAVY = ("richards", "deltablue", "hexiom")


def callgrind(options, python):
    """Instructions that a tool adds to an event: those of a second repeat, less the untraced."""
    benchmarks = tools.usual_sizes(options.benchmarks or CALL_HEAVY)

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
    for tool in (tool for tool in options.tools if not tool.package):
        cost[tool.name] = (instructions(tool, 2) - instructions(tool, 1)) / count
        bases = [UNTRACED, EMPTY] if tool.is_pytrace else [UNTRACED]
        for base in (base for base in bases if base is not tool and base.name in cost):
            added = cost[tool.name] - cost[base.name]
            yield Figure(
                f"{python.name}: {tool.name} over {base.name}", added, "instructions/event"
            )
