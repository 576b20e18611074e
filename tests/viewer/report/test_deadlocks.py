"""Deadlocks in programs that hang, and waits that only look like one."""

import time

import pytest

from support import pytrace
from support.running import running

# Each function that is started hangs for good. The program is ready once all of them are blocked.
PRELUDE = """
import os, threading, time
def status(thread):
    if thread.native_id is None: return ["starting"]
    with open(f"/proc/self/task/{thread.native_id}/status") as file:
        return [line for line in file if line.startswith(("State", "voluntary"))]
def settle():
    threads = [t for t in threading.enumerate() if t is not threading.current_thread()]
    while True:
        before = list(map(status, threads))
        time.sleep(0.15)
        if before == list(map(status, threads)) and all("sleeping" in s[0] for s in before):
            return
def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=function.__name__, daemon=True)
    thread.start()
    return thread
def cross(first, second, both):
    with first:
        both.wait()
        with second: pass
"""
READY = '\nsettle(), os.write(1, b"ready\\n"), os.read(0, 1)\n'

DEADLOCKS = """
a, b, both = threading.Lock(), threading.RLock(), threading.Barrier(2)
def transfer():
    with a:
        both.wait()
        with b: pass
def refund():
    with b:
        with b: both.wait()
        with a: pass
def bystander():
    with a: pass
start(transfer), start(refund)

c = threading.Lock()
def twice():
    with c:
        with c: pass
start(twice)

d = threading.Lock()
def child():
    with d: pass
def parent():
    with d: start(child).join()
start(parent)

e, f, pair = threading.Lock(), threading.Lock(), threading.Barrier(2)
def left(): e.acquire(), pair.wait(), f.acquire()
def right(): f.acquire(), pair.wait(), e.acquire()
start(left), start(right), settle(), start(bystander)
"""
JOINED = (True, ("child", "parent"), ("parent", "child"))
EXPECTED = {
    (True, ("refund", "transfer"), ("transfer", "refund")),
    (True, ("twice", "twice")),
    JOINED,
    (False, ("left", "right"), ("right", "left")),
}


def cycles(report):
    return {
        (each["certain"], *sorted((row["name"], row["holder_thread"]) for row in each["threads"]))
        for each in report["deadlocks"]
    }


def test_a_running_program_and_then_its_remains(python, tmp_path):
    with running(tmp_path, python, PRELUDE + DEADLOCKS + READY) as program:
        assert program.line() == "ready"
        time.sleep(0.1)
        assert cycles(program.report("waits")) == EXPECTED
        text = pytrace("summary", program.dir, "--thread", "refund").stdout
        assert text.startswith("Deadlock in process ")
        assert "  transfer waits in transfer  " in text
        assert "    for RLock made at app.py:23, which refund holds\n" in text
        assert "twice" not in text
        program.process.kill(), program.process.wait()
        assert cycles(program.summary()) == EXPECTED
        assert "1 more deadlock;" in pytrace("waits", program.dir).stdout
        assert program.report("waits", "--to", "1ms")["deadlocks"] == []


def test_daemon_threads_at_exit(main_pythons, trace):
    found = cycles(trace(main_pythons, PRELUDE + DEADLOCKS + "settle()").summary())
    # Up to 3.12 the interpreter ends every join as it exits.
    assert found | {JOINED} == EXPECTED


def test_the_lock_changes_hands_while_a_thread_waits(main_pythons, trace):
    source = """
a, b = threading.Lock(), threading.Lock()
def first():
    with a:
        with b: pass
def second():
    with b:
        with a: pass
with a: start(first), settle(), start(second), settle()
settle()
print(a.locked() and b.locked())
"""
    result = trace(main_pythons, PRELUDE + source)
    expected = {(True, ("first", "second"), ("second", "first"))}
    assert cycles(result.summary()) == (expected if result.stdout == "True\n" else set())


LOOKALIKES = """
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def patient():
    with b: both.wait(), a.acquire(timeout=1000)
start(cross, a, b, both), start(patient)

def own_signal():
    lock = threading.Lock()
    lock.acquire(), lock.acquire()
def signal_inside_with():
    lock = threading.Lock()
    with lock: lock.acquire()
start(own_signal), start(signal_inside_with), start(threading.Event().wait)

c = threading.Lock()
def joins_for_a_while():
    with c: start(c.acquire).join(1000)
start(joins_for_a_while)

ping, pong, pair = threading.Lock(), threading.Lock(), threading.Barrier(2)
for lock in ping, pong:
    lock.acquire(), start(lock.release).join()
start(cross, ping, pong, pair), start(cross, pong, ping, pair)

condition = threading.Condition()
def sleeper():
    with condition: condition.wait()
start(sleeper), start(sleeper), settle(), os._exit(0)
"""


def test_time_outs_and_signals_are_no_deadlock(python, trace):
    result = trace(python, PRELUDE + LOOKALIKES)
    report = result.report("waits")
    assert sum(row["unfinished"] for row in report["waits"] if row["what"] == "lock") == 11
    assert report["deadlocks"] == []


@pytest.mark.parametrize("command", ["summary", "waits"])
def test_a_trace_without_waits_does_not_know(one_python, trace, command):
    assert trace(one_python, "pass", env={"events": "-waits"}).report(command)["deadlocks"] is None
