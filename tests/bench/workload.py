"""Runs in the interpreter being measured: benchmarks or programs, under one tool.

Its one argument is a job in JSON, and it prints its readings as JSON. A stand-in for pyperf runs
each benchmark in this process, so that every tool does the same work.
"""

import json
import os
import sys
import time
import types
from contextlib import contextmanager

job = json.loads(sys.argv[1])
readings = {"seconds": 0.0}
programs = {"__name__": "programs"}


class Runner:
    """The part of pyperf.Runner that the benchmarks use. It only notes what to run."""

    options = timed = None

    def __init__(self, **_):
        self.metadata, self.defaults, self.argparser = {}, {}, self

    def add_argument(self, flag, default=None, **_):
        self.defaults[flag.lstrip("-").replace("-", "_")] = default

    def parse_args(self):
        return types.SimpleNamespace(**{**self.defaults, **self.options})

    def bench_time_func(self, _name, function, *args):
        Runner.timed = lambda loops: function(loops, *args)

    def bench_func(self, _name, function, *args):
        args = self.options.get("arguments", args)

        def timed(loops):
            start = time.perf_counter()
            for _ in range(loops):
                function(*args)
            return time.perf_counter() - start

        Runner.timed = timed


def execute(path, namespace):
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), namespace)


def load(path, options):
    """Gives a function from a number of loops to the seconds that they took."""
    if "program" in options:
        return load_program(path, options["program"])
    Runner.options = options
    sys.modules["pyperf"] = types.SimpleNamespace(Runner=Runner, perf_counter=time.perf_counter)
    execute(path, {"__name__": "__main__", "__file__": path})
    return Runner.timed


def load_program(path, name):
    execute(path, programs)

    def timed(size):
        start = time.perf_counter()
        own = programs[name](size) or {}
        seconds = own.pop("seconds", time.perf_counter() - start)
        readings.update(own)
        return seconds

    return timed


@contextmanager
def nothing():
    yield


@contextmanager
def empty_hook():
    import empty_hook  # noqa: F401

    yield


@contextmanager
def cprofile(c_calls):
    import cProfile

    with cProfile.Profile(builtins=c_calls) as profile:
        yield
    profile.dump_stats(job["output"] + ".prof")


@contextmanager
def yappi():
    import yappi

    # Its default is CPU time, which costs a system call an event; the others read the wall clock.
    yappi.set_clock_type("wall")
    yappi.start(builtins=False)
    yield
    yappi.stop()
    yappi.get_func_stats().save(job["output"] + ".prof", "pstat")


@contextmanager
def line_profiler():
    from line_profiler import LineProfiler

    with LineProfiler(programs["five_lines"]):
        yield


@contextmanager
def memray():
    from memray import Tracker

    with Tracker(job["output"] + ".bin", trace_python_allocators=True):
        yield


@contextmanager
def viztracer(c_calls, saves):
    from viztracer import VizTracer

    # Its buffer is a ring, by default of a million calls.
    ring = {"tracer_entries": job["save_calls"]} if "save_calls" in job else {}
    tracer = VizTracer(ignore_c_function=not c_calls, verbose=0, register_global=False, **ring)
    tracer.start()
    yield
    tracer.stop()
    if saves:
        start = time.perf_counter()
        tracer.save(job["output"] + ".json")
        readings["save_seconds"] = time.perf_counter() - start
        readings["kept_events"] = 2 * tracer.total_entries
        readings["overflowed"] = tracer.total_entries >= tracer.tracer_entries


@contextmanager
def trace0():
    from trace0 import Tracer

    with Tracer(job["output"] + ".pb"):
        yield


benchmarks = [(load(path, options), loops) for path, options, loops in job["benchmarks"]]
with globals()[job["context"]](*job["context_args"]):
    cpu = time.process_time()
    for _ in range(job["repeats"]):
        readings["seconds"] += sum([timed(loops) for timed, loops in benchmarks])
        # instructions.py has callgrind split its counts at this otherwise unused call.
        os.getpriority(os.PRIO_PROCESS, 0)
    readings["work_cpu"] = time.process_time() - cpu
print(json.dumps(readings))
