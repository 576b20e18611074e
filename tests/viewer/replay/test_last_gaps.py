"""The time after a thread's last event, in a process that is still running or was killed."""

import shutil
import signal
import time

import pytest

from support import Trace, pytrace
from support.running import running
from support.synthetic import WITH_WAITS, Image

MS = 1_000_000

# The agent does not see what a bare `syscall` waits for, as with a library that it does not know.
SILENT = """
    import ctypes, hashlib, os, platform, sys, threading, time
    NANOSLEEP = {"x86_64": 35, "aarch64": 101}[platform.machine()]
    call, forever = ctypes.CDLL(None).syscall, (ctypes.c_long * 2)(1000, 0)
    def blocks(): call(NANOSLEEP, forever, None)
    def computes(): hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
    def tick(): time.sleep(0.005)
    def start(target):
        thread = threading.Thread(target=target)
        thread.start()
        return thread
    """


def findings(trace):
    return [finding["what"] for finding in trace.summary()["findings"]]


def test_a_killed_process_whose_other_thread_was_active(python, tmp_path):
    source = f"""{SILENT}
    start(blocks)
    clock = time.pthread_getcpuclockid(start(computes).ident)
    while time.clock_gettime(clock) < 0.3:
        tick()
    print(time.clock_gettime_ns(clock))
    os.kill(os.getpid(), 9)
    """
    with running(tmp_path, python, source) as program:
        program.finish(-signal.SIGKILL)
    rows = program.rows()
    assert rows["blocks"]["cpu_ns"] < 10 * MS < 250 * MS < rows["blocks"]["wait_ns"]
    assert rows["computes"]["cpu_ns"] == pytest.approx(int(program.stdout), rel=0.15)
    waits = [row for row in program.report("waits")["waits"] if row["name"] == "blocks"]
    assert (waits[0]["what"], waits[0]["target"] or "") == ("other", "")


def test_each_of_many_silent_threads_gets_its_turn(one_python, tmp_path):
    source = f"""{SILENT}
    for _ in range(100):
        start(blocks)
    for _ in range(100):
        tick()
    os.kill(os.getpid(), 9)
    """
    with running(tmp_path, one_python, source) as program:
        program.finish(-signal.SIGKILL)
    rows = program.report("waits", "--by=thread", "--top=0")["waits"]
    measured = [row for row in rows if row["name"] == "blocks" and not row["target"]]
    assert len({row["tid"] for row in measured if row["total_ns"] > 200 * MS}) == 100
    assert "native" not in findings(program)


def test_a_running_process_with_no_active_thread(main_pythons, tmp_path):
    source = f"""{SILENT}
    print(start(computes).native_id)
    blocks()
    """
    with running(tmp_path, main_pythons, source) as program:
        path = f"/proc/{program.process.pid}/task/{program.line()}/schedstat"

        def kernels_cpu_ns():
            with open(path) as file:
                return int(file.read().split()[0])

        while (before_ns := kernels_cpu_ns()) < 300 * MS:
            time.sleep(0.05)
        rows = program.rows()
        assert before_ns - 20 * MS < rows["computes"]["cpu_ns"] < kernels_cpu_ns() + 20 * MS
        assert rows["blocks"]["cpu_ns"] < 10 * MS < 200 * MS < rows["blocks"]["wait_ns"]
        assert "Not measured" not in pytrace("summary", program.dir).stdout
        copy = Trace(shutil.copytree(program.dir, tmp_path / "copy"))
        assert copy.rows()["computes"]["cpu_ns"] < before_ns / 2


def test_time_that_nothing_measured_is_in_neither_table(tmp_path):
    image = Image(settings=WITH_WAITS)
    native, main = image.symbol("crunch", kind="c"), image.symbol("main")
    image.thread("silent").call(0, native)
    image.thread("active").call(0, main).wait(2000 * MS, 2000 * MS).exit(2000 * MS, main)
    image.write(tmp_path, ending="killed")
    trace = Trace(tmp_path)
    assert findings(trace) == []
    assert trace.rows()["crunch"]["cpu_ns"] == 0
    text = " ".join(pytrace("summary", tmp_path).stdout.split())
    assert "Held up: 2.00 s" in text
    assert "Not measured: 2.00 s after threads' last events, the most in crunch." in text
    assert "not measured" in pytrace("waits", tmp_path).stdout
