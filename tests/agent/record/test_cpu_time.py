"""A function's CPU time is what the kernel says, whatever kept it off the CPU for the rest.

No test here depends on how fast the machine is: each program reads the kernel's figure itself.
"""

import json
from pathlib import Path

import pytest

from support import AGENT, compile_c, decoded
from support.api_programs import run_app

TRACER_PAUSE, OFF_CPU = 1, 16
WORDS_IN_A_SLOT = 32768
PRELUDE = """
import json, os, select, sys, threading
from time import monotonic_ns, thread_time_ns

def compute(ms):
    end = thread_time_ns() + ms * 10**6
    while thread_time_ns() < end:
        pass

def compute_then_sleep():
    end = thread_time_ns() + 20 * 10**6
    while thread_time_ns() < end:
        pass
    select.select([], [], [], 0.03)

def measure(function, times=1):
    cpu, wall = thread_time_ns(), monotonic_ns()
    for _ in range(times):
        function()
    cpu, wall = thread_time_ns() - cpu, monotonic_ns() - wall
    print(json.dumps([cpu, wall - cpu]), flush=True)
"""
RAW_SLEEP = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void block(long ns)
{
    syscall(SYS_nanosleep, &(struct timespec){0, ns}, NULL);
}
"""


def assert_split(result, name):
    cpu, wait = json.loads(result.stdout)
    row = result.rows()[name]
    assert row["total_cpu_ns"] == pytest.approx(cpu, rel=0.05)
    assert row["total_wait_ns"] == pytest.approx(wait, rel=0.05)
    return cpu, wait


def waits_in(result, name):
    return [wait for wait in result.report("waits")["waits"] if wait["name"] == name]


def test_computing_and_sleeping(python, trace):
    result = trace(python, PRELUDE + "measure(compute_then_sleep, 4)")
    assert_split(result, "compute_then_sleep")


def test_with_another_process_on_the_same_core(one_python, trace):
    source = """
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
parent = os.getpid()
if not (rival := os.fork()):
    while os.getppid() == parent:
        pass
    os._exit(0)
measure(compute_then_sleep, 4)
compute(40)
os.kill(rival, 9)
os.waitpid(rival, 0)
"""
    result = trace(one_python, PRELUDE + source)
    _, wait = assert_split(result, "compute_then_sleep")
    assert wait > 130e6, "the rival took no time from it"
    assert result.rows()["compute"]["cpu_ns"] == pytest.approx(40e6, rel=0.05)
    longest = max(waits_in(result, "compute"), key=lambda wait: wait["total_ns"])
    assert (longest["what"], longest["target"]) == ("other", "a free core")
    before_sleeps = waits_in(result, "compute_then_sleep")
    assert ("other", "a free core") in {(wait["what"], wait["target"]) for wait in before_sleeps}


def test_short_calls_with_another_process_on_the_same_core(one_python, trace):
    """Reading the CPU time at a call's entry is where the kernel tends to preempt such a thread."""
    source = """
def step():
    sum(range(300))

def many_calls():
    for _ in range(20_000):
        step()
        sum(range(300))

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
parent = os.getpid()
if not (rival := os.fork()):
    while os.getppid() == parent:
        pass
    os._exit(0)
measure(many_calls)
os.kill(rival, 9)
os.waitpid(rival, 0)
"""
    result = trace(one_python, PRELUDE + source)
    cpu, _ = json.loads(result.stdout)
    assert 0.9 * cpu < result.rows()["many_calls"]["total_cpu_ns"] < 1.05 * cpu


def test_each_thread_agrees_with_the_kernel(main_pythons, trace):
    source = """
def step():
    sum(range(3000))

def work():
    for turn in range(3000):
        step()
        if turn % 100 == 0:
            select.select([], [], [], turn / 1e6)
    used[threading.current_thread().name] = thread_time_ns()

used = {}
threads = [threading.Thread(target=work, name=name) for name in "ab"]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(used))
"""
    result = trace(main_pythons, PRELUDE + source)
    image = decoded.image(result)
    marks = decoded.marks(image, TRACER_PAUSE)
    for name, cpu in json.loads(result.stdout).items():
        rows = result.summary("--thread", name)["functions"]
        # Reports leave out the tracer's own pauses, which the kernel counts.
        (number,) = (n for n, each in image.thread_names.items() if each == name)
        pauses = sum(mark.payload[0] for mark in marks if mark.thread == number)
        assert 0.98 * cpu - pauses <= sum(row["cpu_ns"] for row in rows) <= 1.02 * cpu


@pytest.mark.parametrize("ms", [0.3, 30])
def test_a_block_in_a_library_that_makes_its_own_system_calls(one_python, trace, tmp_path, ms):
    library = compile_c(RAW_SLEEP, tmp_path / "raw.so", "-shared", "-fPIC")
    source = f"""
import ctypes
block = ctypes.CDLL({str(library)!r}).block

def blocked():
    block(ctypes.c_long({int(ms * 10**6)}))

measure(blocked, {int(60 / ms)})
"""
    result = trace(one_python, PRELUDE + source)
    _, wait = json.loads(result.stdout)
    rows = result.rows()
    assert rows["blocked"]["wait_ns"] >= 0.95 * 60e6
    assert rows["blocked"]["wait_ns"] <= 1.02 * wait
    assert {wait["what"] for wait in waits_in(result, "blocked")} == {"other"}


def test_a_daemon_thread_that_is_blocked_at_the_exit(main_pythons, trace, tmp_path):
    library = compile_c(RAW_SLEEP, tmp_path / "raw.so", "-shared", "-fPIC")
    source = f"""
import ctypes
block = ctypes.CDLL({str(library)!r}).block

def blocked():
    started.set()
    while True:
        block(ctypes.c_long(999_999_999))

started = threading.Event()
threading.Thread(target=blocked, daemon=True).start()
started.wait()
select.select([], [], [], 0.1)
"""
    row = trace(main_pythons, PRELUDE + source).rows()["blocked"]
    assert row["unfinished"] == 1
    assert row["wait_ns"] > 0.9 * row["self_ns"] > 0


def test_a_long_read_from_memory_is_no_wait(one_python, trace):
    source = """
def read():
    zeros.readinto(buffer)

zeros, buffer = open("/dev/zero", "rb", 0), bytearray(30_000_000)
measure(read, 10)
"""
    result = trace(one_python, PRELUDE + source)
    cpu, _ = json.loads(result.stdout)
    assert result.rows()["read"]["cpu_ns"] == pytest.approx(cpu, rel=0.05)


def test_in_a_forked_child(main_pythons, trace):
    source = """
compute(30)
if not os.fork():
    measure(compute_then_sleep, 2)
    os._exit(0)
os.wait()
"""
    assert_split(trace(main_pythons, PRELUDE + source), "compute_then_sleep")


def test_the_time_while_paused_is_charged_to_nothing(one_python, tmp_path):
    source = """
import pytrace
pytrace.pause()
select.select([], [], [], 0.1)
pytrace.resume()
measure(compute_then_sleep, 2)
"""
    assert_split(run_app(one_python, tmp_path, PRELUDE + source, preload={}), "compute_then_sleep")


def test_in_greenlets(one_python, trace):
    source = """
import greenlet

def other():
    while True:
        compute(10)
        main.switch()

def sleep_between_switches():
    partner.switch()
    select.select([], [], [], 0.02)

main, partner = greenlet.getcurrent(), greenlet.greenlet(other)
for _ in range(3):
    sleep_between_switches()
"""
    rows = trace(one_python.with_packages("gevent"), PRELUDE + source).rows()
    assert rows["compute"]["cpu_ns"] == pytest.approx(30e6, rel=0.05)
    assert rows["sleep_between_switches"]["wait_ns"] >= 57e6


def test_across_many_seals(one_python, trace):
    source = """
def tiny(): pass
def nap(): select.select([], [], [], 0.002)
for _ in range(40):
    for _ in range(8000):
        tiny()
    nap()
"""
    result = trace(one_python, PRELUDE + source)
    assert result.rows()["nap"]["wait_ns"] >= 0.95 * 80e6
    assert result.info()["events"] > 10 * WORDS_IN_A_SLOT


@pytest.mark.parametrize("hidden", [{}, {"HIDE_COUNTER": "1"}], ids=["counter", "clock_gettime"])
def test_with_either_clock_and_a_gap_that_no_chunk_can_hold(one_python, trace, tmp_path, hidden):
    moved_clock = Path(__file__).parents[1] / "os" / "moved_clock.c"
    shim = compile_c(moved_clock, tmp_path / "c.so", "-shared", "-fPIC", "-D_GNU_SOURCE", "-ldl")
    source = """
def absent():
    os.putenv("SKIPPED_SECONDS", "60")
    end = thread_time_ns() + 40 * 10**6
    while thread_time_ns() < end:
        pass

measure(absent)
"""
    result = trace(one_python, PRELUDE + source, env={"LD_PRELOAD": f"{shim} {AGENT}", **hidden})
    # The clock jumps while the thread's CPU time does not, as if the thread had been stopped.
    _, wait = assert_split(result, "absent")
    assert wait > 59e9


def test_nothing_is_measured_without_the_source(one_python, trace):
    source = PRELUDE + "compute_then_sleep()"
    result = trace(one_python, source, env={"PYTRACE_EVENTS": "-waits"})
    assert not decoded.marks(decoded.image(result), OFF_CPU)
    assert result.rows()["compute_then_sleep"]["cpu_ns"] is None
