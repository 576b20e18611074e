"""Waits for the GIL, against each thread's own clocks."""

import json

import pytest

from support import compile_c, decoded, run

# The kernel's accounts make the oracle hold on a busy machine: a spinning thread that is neither
# running nor queued for a processor is asleep, and only the GIL can put it to sleep.
SPINNERS = """
    import json, threading, time
    def clocks():
        with open("/proc/thread-self/schedstat") as file:
            queued = int(file.read().split()[1])
        return time.monotonic_ns(), time.thread_time_ns(), queued
    def spin():
        while time.monotonic() < end:
            for _ in range(1000): pass
    def work():
        barrier.wait()
        before = clocks()
        spin()
        spent[threading.current_thread().name] = [b - a for a, b in zip(before, clocks())]
    spent, barrier, end = {}, threading.Barrier(2), time.monotonic() + 0.6
    threads = [threading.Thread(target=work, name=name) for name in "ab"]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    print(json.dumps(spent))
"""


@pytest.mark.pythons(free_threaded=False)
def test_two_spinning_threads_take_turns(python, trace):
    result = trace(python, SPINNERS)
    image = decoded.image(result)
    spins = [call for call in image.calls if call.symbol.name == "spin"]
    waits = [decoded.within(spin, decoded.slices(image, "gil")) for spin in spins]
    assert {wait.closed_by for each in waits for wait in each} == {"exit"}
    for spin, own in zip(spins, waits):
        elapsed, running, queued = json.loads(result.stdout)[image.thread_names[spin.thread]]
        outside = elapsed - decoded.duration([spin])
        slack = elapsed * 0.1
        assert elapsed - running - queued - outside - slack < decoded.duration(own)
        assert decoded.duration(own) < elapsed - running + slack

    # While both spin, at least one waits.
    both = min(spin.end for spin in spins) - max(spin.start for spin in spins)
    assert decoded.duration(waits[0] + waits[1]) > 0.9 * both
    row = result.rows()["spin"]
    explained = decoded.duration(waits[0] + waits[1])
    assert row["self_ns"] <= row["total_ns"] - explained


def test_one_thread_never_waits(python, trace):
    source = """
        import threading, time
        for _ in range(20):
            time.sleep(0.001)
            threading.Event().wait(0.001)
    """
    assert not decoded.slices(decoded.image(trace(python, source)), "gil")


@pytest.mark.pythons(free_threaded=True)
def test_a_free_threaded_build_waits_only_with_the_gil_on(python, trace):
    assert not decoded.slices(decoded.image(trace(python, SPINNERS)), "gil")
    assert decoded.slices(decoded.image(trace(python, SPINNERS, flags=["-X", "gil=1"])), "gil")


@pytest.mark.pythons(free_threaded=False)
def test_rapid_switches_with_full_buffers_forks_and_daemons_at_exit(python, trace):
    source = """
        import os, sys, threading, warnings
        warnings.simplefilter("ignore")
        sys.setswitchinterval(1e-6)
        def tick(): pass
        def forever():
            while True: pass
        def work():
            for _ in range(20_000): tick()
        for _ in range(2):
            threading.Thread(target=forever, daemon=True).start()
        workers = [threading.Thread(target=work) for _ in range(2)]
        for thread in workers: thread.start()
        for _ in range(2):
            if os.fork() == 0:
                tick()
                os._exit(0)
            assert os.wait()[1] == 0
        for thread in workers: thread.join()
    """
    result = trace(python, source)
    assert result.stderr == ""
    assert result.rows()["tick"]["calls"] == 40_002
    (row,) = [row for row in result.summary()["functions"] if row["kind"] == "gil"]
    assert row["subcalls"] == 0
    assert row["unfinished"] <= 2 < row["calls"]


def test_off(one_python, trace):
    result = trace(one_python, SPINNERS.replace("0.6", "0.05"), env={"events": "-gil"})
    assert not decoded.slices(decoded.image(result), "gil")


LAYOUT = """
    #define Py_BUILD_CORE 1
    #include <Python.h>
    #include <stddef.h>
    #include <internal/pycore_gil.h>
    #include "agent/cpython/gil_state.h"
    #define SHOW(field) printf("%zu %zu\\n", offsetof(struct pt_gil_state, field), \\
        offsetof(struct _gil_runtime_state, field) - \\
        offsetof(struct _gil_runtime_state, switch_number));
    int main(void) { SHOW(cond) SHOW(mutex) SHOW(switch_cond) SHOW(switch_mutex) }
"""


def test_layout_agrees_with_the_headers(python, tmp_path):
    if not (python.include_dir / "Python.h").exists():
        pytest.skip(f"Python {python.name} has no headers")
    includes = [f"-I{python.include_dir}", f"-I{python.include_dir}/internal"]
    offsets = run(compile_c(LAYOUT, tmp_path / "check", *includes)).stdout.split()
    assert len(offsets) == 8
    assert offsets[0::2] == offsets[1::2]
