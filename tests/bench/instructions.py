"""What tracing costs in instructions, which a busy machine does not change."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import support

from . import tools
from .report import Figure
from .tools import PYTRACE, RELEASE, UNTRACED

CALL_HEAVY = ("richards", "deltablue", "hexiom")


def callgrind(options, python):
    """The instructions that each tool adds to an event.

    Each tool runs the benchmarks twice in one process, and only the second time is counted, which
    leaves out start-up and warm-up. The counts vary a little, since the recorded times do, and with
    them the work of compressing.
    """
    benchmarks = tools.usual_sizes(options.benchmarks or CALL_HEAVY)

    def instructions_an_event(tool):
        with tools.scratch() as output:
            counts = output.with_name("callgrind.out")
            wrapper = (
                support.need("valgrind"),
                "--tool=callgrind",
                f"--callgrind-out-file={counts}",
                "--dump-before=getpriority",  # which workload.py calls after each repeat
            )
            tools.run_workload(python, tool, benchmarks, output, 2, wrapper)
            second = counts.with_suffix(".out.2").read_text()
            return int(re.search(r"^(?:summary|totals): (\d+)", second, re.M)[1]) / count

    def events(repeats):
        with tools.scratch() as output:
            tools.run_workload(python, PYTRACE, benchmarks, output, repeats)
            return tools.trace_info(output)["events"]

    count = events(2) - events(1)
    chosen = [tool for tool in options.tools if not tool.package and not tool.slow]
    chosen = tools.distinct_on(python, chosen)
    # Counts don't depend on what else runs, so every core can be used.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        cost = dict(zip((tool.name for tool in chosen), pool.map(instructions_an_event, chosen)))
    added = {name: each - cost[UNTRACED.name] for name, each in cost.items()}
    for tool in (tool for tool in chosen if tool is not UNTRACED):
        label = f"{python.name}: added by {tool.name}"
        yield Figure(label, added[tool.name], "instructions/event")
    for tool in (tool for tool in chosen if tool.is_under_test and RELEASE in chosen):
        label = f"{python.name}: added instructions, {tool.name} over release"
        yield Figure(label, added[tool.name] / added[RELEASE.name], "×", at_most=1)
