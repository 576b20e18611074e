"""Runs in the interpreter being measured: pyperformance's benchmarks, under one tool.

Its one argument is a job in JSON, and it prints its readings as JSON. A stand-in for pyperf runs
each benchmark in this process, so that every tool does the same work.
"""

import json
import sys
import time
import types
from contextlib import contextmanager

job = json.loads(sys.argv[1])
readings = {"seconds": 0.0}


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
        def timed(loops):
            start = time.perf_counter()
            for _ in range(loops):
                function(*args)
            return time.perf_counter() - start

        Runner.timed = timed


def load(path, options):
    """Gives a function from a number of loops to the seconds that they took."""
    Runner.options = options
    sys.modules["pyperf"] = types.SimpleNamespace(Runner=Runner, perf_counter=time.perf_counter)
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), {"__name__": "__main__", "__file__": path})
    return Runner.timed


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

    with cProfile.Profile(builtins=c_calls):
        yield


@contextmanager
def viztracer(c_calls):
    from viztracer import VizTracer

    # Its buffer is a ring, which has to hold every call only if they are to be saved.
    ring = {"tracer_entries": job["save_calls"]} if "save_calls" in job else {}
    tracer = VizTracer(ignore_c_function=not c_calls, verbose=0, register_global=False, **ring)
    tracer.start()
    yield
    tracer.stop()
    if ring:
        start = time.perf_counter()
        tracer.save(job["output"] + ".json")
        readings["save_seconds"] = time.perf_counter() - start


@contextmanager
def trace0():
    from trace0 import Tracer

    with Tracer(job["output"] + ".pb"):
        yield


benchmarks = [(load(path, options), loops) for path, options, loops in job["benchmarks"]]
with globals()[job["context"]](*job["context_args"]):
    for _ in range(job["repeats"]):
        readings["seconds"] += sum([timed(loops) for timed, loops in benchmarks])
print(json.dumps(readings))
