"""Jobs that their launcher's variables don't tell apart are still not added up."""

import json
import shlex
import subprocess
import sys
import time

import pytest

from support import AGENT, VIEWER, decoder, pytrace, run
from support.processes import TIMEOUT, clean_env
from support.traces import Trace

APP = """
import sys
def work(): pass
for _ in range(int(sys.argv[1])): work()
if sys.argv[2:] == ["wait"]:
    print(flush=True)
    sys.stdin.read()
"""
FAMILY = """
import os, subprocess, sys
app = [sys.executable, "-S", "app.py"]
subprocess.run([*app, "1"])
subprocess.run([*app, "1"], env={k: v for k, v in os.environ.items() if "RANK_START" not in k})
if not os.fork():
    os.execv(app[0], [*app, "1"])
os.wait()
os.execv(app[0], [*app, sys.argv[1]])
"""
# On several hosts, torchrun sets the same variables for every job that has this --rdzv-id.
TORCHRUN = {
    "TORCHELASTIC_RUN_ID": "job",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": 29500,
    "WORLD_SIZE": 3,
    "LOCAL_WORLD_SIZE": 1,
}


class Ranks:
    def __init__(self, python, home):
        self.app = [str(python.path), "-S", "app.py"]
        self.home, self.out = home, home / "out"
        (home / "app.py").write_text(APP)

    def env(self, rank, **changes):
        return {**TORCHRUN, "RANK": rank, "LD_PRELOAD": AGENT, "PYTRACE_OUTPUT": "out", **changes}

    def run(self, rank, *command, **env):
        run(*command, cwd=self.home, env=self.env(rank, **env))

    def work(self, rank, calls, **env):
        self.run(rank, *self.app, calls, **env)

    def start(self, rank, calls):
        """A rank that has done its work, and runs until its input is closed."""
        process = subprocess.Popen(
            [*self.app, str(calls), "wait"],
            cwd=self.home,
            env=clean_env(self.env(rank, PYTRACE_QUIET=1)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert process.stdout.readline() == b"\n"
        return process

    def calls(self, *flags):
        rows = Trace(self.out).summary("--by=rank", *flags)["functions"]
        return {row["rank"]: row["calls"] for row in rows if row["name"] == "work"}

    def id(self):
        (name,) = {file.name.split(".")[0] for file in self.home.glob("out*/*.pytrace")}
        return name

    def runs(self, count):
        assert Trace(self.out).info()["run"] == f"{self.id()}+{count}"
        return [self.calls(f"--run={self.id()}+{number + 1}") for number in range(count)]

    def said(self):
        return pytrace("summary", "out", cwd=self.home).stderr


@pytest.fixture
def ranks(one_python, tmp_path):
    return Ranks(one_python, tmp_path)


def test_the_newest_job_is_read_and_the_report_says_how_to_get_the_other(ranks):
    for calls in (1, 10):
        for rank in range(3):
            ranks.work(rank, calls)
    job = ranks.id()
    assert ranks.said().splitlines() == [
        f"pytrace: out holds 2 runs; reading the newest, {job}+2. "
        f"--run takes all, or one of: {job}+1, {job}+2",
        f"pytrace: a rank of {job} started again after it had ended, so each start is a run. "
        f"If they were steps of one job, add them up with --run {job}",
    ]
    assert ranks.calls() == {0: 10, 1: 10, 2: 10}
    assert ranks.calls(f"--run={job}+1") == {0: 1, 1: 1, 2: 1}
    assert ranks.calls(f"--run={job}") == ranks.calls("--run=all") == {0: 11, 1: 11, 2: 11}
    assert "there is no run" in pytrace("info", f"--run={job}+3", ranks.out, status=1).stderr
    pytrace("diff", f"--run={job}+1,{job}+2", ranks.out, ranks.out)


def test_the_default_directory_is_separated_too(ranks):
    for calls in (1, 10):
        ranks.work(0, calls, PYTRACE_OUTPUT=None)
    (directory,) = ranks.home.glob("pytrace-*")
    job = directory.name[len("pytrace-") :]
    for flags, wanted in (([], 10), ([f"--run={job}+1"], 1), ([f"--run={job}"], 11)):
        report = json.loads(pytrace("summary", "--format=json", *flags, cwd=ranks.home).stdout)
        assert [row["calls"] for row in report["functions"] if row["name"] == "work"] == [wanted]


def test_ranks_that_do_not_keep_step_are_matched_in_order(ranks):
    for rank in range(2):
        for calls in (1, 2, 3):
            ranks.work(rank, calls)
    assert ranks.runs(3) == [{0: 1, 1: 1}, {0: 2, 1: 2}, {0: 3, 1: 3}]


@pytest.mark.parametrize("sizes", [(2, 3), (3, 2), (1, 3, 2)])
def test_jobs_of_different_sizes(ranks, sizes):
    for size in sizes:
        for process in [ranks.start(rank, 5) for rank in range(size)]:
            process.communicate(timeout=TIMEOUT)
    assert ranks.runs(len(sizes)) == [dict.fromkeys(range(size), 5) for size in sizes]


def test_a_step_that_only_one_rank_runs_does_not_take_the_others(ranks):
    waiting = ranks.start(1, 10)
    ranks.work(0, 1)
    ranks.start(0, 10).communicate(timeout=TIMEOUT)
    ranks.work(0, 2)
    waiting.communicate(timeout=TIMEOUT)
    assert ranks.runs(3) == [{0: 1}, {0: 10, 1: 10}, {0: 2}]


def test_a_job_that_was_killed_has_ended(ranks):
    killed = ranks.start(0, 1)
    killed.kill()
    killed.communicate(timeout=TIMEOUT)
    ranks.work(0, 10)
    assert ranks.runs(2) == [{0: 1}, {0: 10}]


def test_children_and_exec_are_no_new_start(ranks):
    ranks.run(0, ranks.app[0], "-c", FAMILY, 10)
    assert ranks.calls() == {0: 13}
    assert "runs" not in ranks.said()
    ranks.run(0, ranks.app[0], "-c", FAMILY, 100)
    assert ranks.runs(2) == [{0: 13}, {0: 103}]


def test_the_second_decoder_finds_the_start(ranks):
    before = time.time_ns()
    ranks.work(2, 1)
    (image,) = decoder.read_directory(ranks.out)
    assert before < image.rank_start[0] < time.time_ns()
    assert image.rank_start[1] == 2


def test_a_job_script_under_pytrace_run_is_one_start(ranks):
    script = f"{shlex.join(ranks.app)} 1; {shlex.join(ranks.app)} 10; true"
    ranks.run(0, VIEWER, "run", "--", "sh", "-c", script, LD_PRELOAD=None)
    assert ranks.calls() == {0: 11}
    assert not ranks.said()


@pytest.mark.parametrize("is_same_command", [False, True])
def test_starts_that_overlap_are_one_run(ranks, is_same_command):
    for process in [ranks.start(0, 1), ranks.start(0, 1 if is_same_command else 2)]:
        process.communicate(timeout=TIMEOUT)
    assert ranks.calls() == {0: 2 if is_same_command else 3}
    assert "runs" not in ranks.said()
    assert ("ran the same command twice at the same time" in ranks.said()) == is_same_command


def test_jobs_that_are_named_apart_are_added_up_with_a_note(ranks):
    for output in ("out1", "out2"):
        ranks.work(0, 1, PYTRACE_OUTPUT=output)
    note = f"pytrace: adding up the 2 runs that were named: {ranks.id()}+1,{ranks.id()}+2\n"
    assert pytrace("summary", "out1", "out2", cwd=ranks.home).stderr == note
    assert pytrace("summary", *sorted(ranks.home.glob("out*/*.pytrace"))).stderr == note


def test_a_long_list_of_runs_is_cut_short(ranks):
    script = f"for i in $(seq 22); do {shlex.join(ranks.app)} $i; done"
    ranks.run(0, "sh", "-c", script)
    assert f"{ranks.id()}+20 and 2 more\n" in ranks.said()
    assert ranks.calls() == {0: 22}


SLURM_SHELL = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": 0, "SLURM_PTY_PORT": 1}
SLURM_PLUGINS = {
    "none": {},
    "pmi2": {"PMI_RANK": 0},
    "pmix": {"PMIX_RANK": 0, "PMIX_NAMESPACE": "slurm.pmix.7.0"},
    "cray": {"PMI_RANK": 0, "PALS_APID": 30064771072},
}


@pytest.mark.parametrize("plugin", SLURM_PLUGINS)
def test_each_command_in_a_slurm_shell_is_a_run(ranks, plugin):
    app = shlex.join([str(VIEWER), "run", "--", *ranks.app])
    script = f"{app} 1; {app} 1; {app} 1 </dev/null >log 2>&1"
    on_terminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))"
    env = {**SLURM_SHELL, **SLURM_PLUGINS[plugin]}
    run(sys.executable, "-c", on_terminal, "sh", "-c", script, cwd=ranks.home, env=env)
    traces = [Trace(directory) for directory in ranks.home.glob("pytrace-*")]
    assert [trace.rows()["work"]["calls"] for trace in traces] == [1, 1, 1]
    assert [trace.info()["processes"][0]["rank"] for trace in traces] == [None] * 3

    # The tasks of an srun that is typed there have the same variables, but no terminal.
    run("sh", "-c", f"{app} 1", cwd=ranks.home, env={**env, "PYTRACE_OUTPUT": "out"})
    assert Trace(ranks.out).info()["processes"][0]["rank"] == 0
