"""What the agent adds to a process: time to start and to exit, and memory."""

import subprocess
import time
from statistics import median

import support

from . import tools
from .report import KB, MB, Figure
from .tools import UNTRACED

STARTS_A_ROUND = 20
STARTUP_MS = 2
# More than any buffer holds, so that each thread has touched all of its own.
BUSY_THREAD_CALLS = 40_000


def _agents(options):
    return [tool for tool in options.tools if tool.is_under_test]


def _seconds_to_run_pass(python, tool):
    with tools.scratch() as output:
        env = support.clean_env(tools.environment(python, tool, output))
        start = time.perf_counter()
        # The pipes mark the end exactly; with a time-out alone, the wait would poll.
        subprocess.run(
            [python.path, "-c", "pass"], env=env, check=True, capture_output=True, timeout=60
        )
        seconds = time.perf_counter() - start
        assert output.exists() == tool.is_pytrace
    return seconds


def startup(options, python):
    agents = [tool for tool in options.tools if tool.is_pytrace]
    rounds = {tool.name: [] for tool in agents}
    for _ in range(options.rounds):
        turns = [
            {tool.name: _seconds_to_run_pass(python, tool) for tool in order}
            for order in (tools.rotated([UNTRACED, *agents], n) for n in range(STARTS_A_ROUND))
        ]
        for name, added in rounds.items():
            added.append(median(turn[name] - turn[UNTRACED.name] for turn in turns) * 1e3)
    for tool in agents:
        name, added = f"{python.name}: {tool.name}, added to `python -c pass`", rounds[tool.name]
        target = STARTUP_MS if tool.is_under_test else None
        yield Figure(name, median(added), "ms", added, at_most=target)


def _added_memory(python, tool, mode, threads, calls):
    """Peak resident bytes over the untraced program's, the mapped buffers included."""

    def peak(each):
        with tools.scratch() as output:
            done = support.run(
                *(python.path, tools.HERE / "memory_workload.py", mode, threads, calls),
                env=tools.environment(python, each, output),
                timeout=tools.TIMEOUT,
            )
            if each.is_pytrace:
                tools.trace_info(output)
        return int(done.stdout)

    return peak(tool) - peak(UNTRACED)


def memory(options, python):
    for tool in _agents(options):
        for events in (options.events // 100, options.events):
            added = _added_memory(python, tool, "main", 0, events // 2) / MB
            name = f"{python.name}: {tool.name}, memory after {events:,} events"
            yield Figure(name, added, "MB", at_most=8)


def threads(options, python):
    live, short = options.threads, options.threads * 10
    for tool in _agents(options):
        label = f"{python.name}: {tool.name}, memory"
        for calls in (100, BUSY_THREAD_CALLS):
            added = _added_memory(python, tool, "live", live, calls) / live / KB
            name = f"{label} with {live:,} live threads of {calls:,} calls"
            yield Figure(name, added, "KB/thread", at_most=300)
        # Only one is alive at a time, so all that the ended ones add counts against that one.
        # The first few hundred also bring the compressor into use, which any long run does.
        few, many = (_added_memory(python, tool, "short", count, 100) for count in (live, short))
        name = f"{label} after {short:,} short threads, over that after {live:,}"
        yield Figure(name, (many - few) / KB, "KB", at_most=300)
