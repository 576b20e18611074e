"""The tools that are compared, the benchmarks that they run, and how to run one under the other."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import tempfile
from pathlib import Path

import pytest

import support
from support import interpreters

HERE = Path(__file__).parent
TIMEOUT = 3600

# pyperformance's benchmarks, with enough loops that the shortest takes some tens of milliseconds.
LOOPS = {
    "richards": 1,
    "deltablue": 10,
    "raytrace": 1,
    "hexiom": 5,
    "go": 1,
    "chaos": 1,
    "float": 1,
    "spectral_norm": 1,
    "nbody": 1,
    "fannkuch": 1,
    "pyflate": 1,
    "json_dumps": 3,
    "nqueens": 1,
    "generators": 1,
}
# The one that would take most of the time draws a smaller picture.
OPTIONS = {"raytrace": {"width": 50, "height": 50}}


@dataclasses.dataclass(frozen=True)
class Tool:
    name: str
    context: str = "nothing"  # a function of workload.py
    context_args: tuple = ()
    package: str | None = None
    settings: dict | None = None  # the agent's; None runs without it

    @property
    def is_pytrace(self):
        return self.settings is not None


UNTRACED = Tool("untraced")
EMPTY = Tool("empty", "empty_hook")
PYTRACE = Tool("pytrace", settings={})
VIZTRACER = Tool("viztracer", "viztracer", (False,), "viztracer")
DEFAULT = (
    UNTRACED,
    EMPTY,
    PYTRACE,
    Tool("cprofile", "cprofile", (False,)),
    VIZTRACER,
    Tool("trace0", "trace0", (), "trace0"),
)
WITH_C_CALLS = (
    Tool("cprofile+c", "cprofile", (True,)),
    Tool("viztracer+c", "viztracer", (True,), "viztracer"),
)


@functools.lru_cache(maxsize=None)
def _workspace():
    return tempfile.TemporaryDirectory(prefix="pytrace-bench-")


@contextlib.contextmanager
def scratch():
    """A path that nothing has yet, in a directory that is removed afterwards."""
    with tempfile.TemporaryDirectory(dir=_workspace().name) as directory:
        yield Path(directory) / "trace"


@functools.lru_cache(maxsize=None)
def _benchmark_file(name):
    venv = interpreters.preferred().with_packages("pyperformance").path.parents[1]
    return str(next(venv.glob(f"lib/*/*/pyperformance/*/benchmarks/bm_{name}/run_benchmark.py")))


@functools.lru_cache(maxsize=None)
def _empty_hook_dir(python):
    directory = Path(tempfile.mkdtemp(dir=_workspace().name))
    flags = ("-O2", "-shared", "-fPIC", f"-I{python.include_dir}")
    support.compile_c(HERE / "empty_hook.c", directory / "empty_hook.so", *flags)
    return directory


def environment(python, tool, output):
    env = {"PYTHONHASHSEED": "0"}
    if tool is EMPTY:
        env["PYTHONPATH"] = _empty_hook_dir(python)
    if tool.is_pytrace:
        env = support.agent_env(output, **{"PYTRACE_MAX_SIZE": "0", **env, **tool.settings})
    return env


def run_workload(python, tool, benchmarks, output, repeats=1, wrapper=(), **job):
    """Runs benchmarks in one new process, and gives workload.py's readings."""
    job.update(
        benchmarks=[
            (_benchmark_file(name), OPTIONS.get(name, {}), LOOPS[name]) for name in benchmarks
        ],
        context=tool.context,
        context_args=tool.context_args,
        output=str(output),
        repeats=repeats,
    )
    executable = python.with_packages(tool.package).path if tool.package else python.path
    done = support.run(
        # -I would drop PYTHONPATH. By -c, this folder's modules can't shadow a benchmark's.
        *(*wrapper, executable, "-c", (HERE / "workload.py").read_text(), json.dumps(job)),
        cwd=output.parent,
        env=environment(python, tool, output),
        timeout=TIMEOUT,
    )
    return json.loads(done.stdout.splitlines()[-1])


def working(python, tools):
    """The tools that run on this interpreter. Says why each other does not; pytrace has to."""
    usable = []
    for tool in tools:
        try:
            with scratch() as output:
                run_workload(python, tool, ["deltablue"], output)
            usable.append(tool)
        except (AssertionError, pytest.skip.Exception) as error:
            if tool.is_pytrace or tool is UNTRACED:
                raise
            lines = str(error).strip().splitlines()
            reason = next((line for line in reversed(lines) if "rror" in line), lines[-1])
            print(f"{tool.name} would not run on {python.name}: {reason}")
    return usable


def trace_info(output):
    """A trace's `info`. A run that lost events must not pass for a fast one."""
    info = json.loads(support.pytrace("info", output, "--format", "json", timeout=TIMEOUT).stdout)
    assert info["lost_events"] == 0, f"the trace lost {info['lost_events']} events"
    assert all(process["complete"] for process in info["processes"]), "the trace is incomplete"
    return info


def rotated(items, turns):
    """Each round starts with another tool, so that none always runs first."""
    turns %= len(items)
    return [*items[turns:], *items[:turns]]


def machine():
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((x.partition(": ")[2] for x in cpuinfo if "model name" in x), os.uname().machine)
    return f"{model}, {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.2f}"
