"""However the program ends, what it did can be read."""

import mmap
import random
import signal
import time

import pytest

from support import AGENT, compile_c, pytrace
from support.running import running

# The statement, the exit status, whether the open frames are left, and whether the end is clean.
ENDINGS = {
    "return": ("pass", 0, True, True),
    "exception": ("raise ValueError", 1, True, True),
    "sys.exit": ("sys.exit(5)", 5, True, True),
    "C exit": ("ctypes.CDLL(None).exit(6)", 6, False, True),
    "_exit": ("os._exit(7)", 7, False, True),
    "C _exit": ("ctypes.CDLL(None)._exit(8)", 8, False, False),
    "SIGINT": ("die(signal.SIGINT)", -signal.SIGINT, True, None),
    "SIGTERM": ("die(signal.SIGTERM)", -signal.SIGTERM, False, False),
    "SIGKILL": ("die(signal.SIGKILL)", -signal.SIGKILL, False, False),
    "segfault": ("ctypes.string_at(8)", -signal.SIGSEGV, False, False),
    "abort": ("os.abort()", -signal.SIGABRT, False, False),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_ending(python, trace, ending):
    statement, status, unwinds, clean = ENDINGS[ending]
    result = trace(
        python,
        f"""
        import ctypes, os, resource, signal, sys, time
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def die(number): os.kill(os.getpid(), number); time.sleep(100)
        def work(): pass
        def last(): pass
        def main():
            for _ in range(20000): work()
            last()
            {statement}
        main()
        """,
        flags=["-S"],
        status=status,
    )
    rows = result.rows()
    assert (rows["work"]["calls"], rows["last"]["calls"], rows["last"]["unfinished"]) == (
        20000,
        1,
        0,
    )
    assert rows["main"]["unfinished"] == (0 if unwinds else 1)
    assert "pytrace" not in result.stderr
    if clean is not None:
        assert result.info()["processes"][0]["complete"] is clean
        assert bool(list(result.dir.glob("*.live"))) is not clean


def test_daemon_threads_alive_at_exit(python, trace):
    result = trace(
        python,
        """
        import threading, time
        def work(): pass
        def busy():
            for _ in range(30000): work()
            started.release()
            while True: work()
        def asleep(): started.release(); time.sleep(1000)
        started = threading.Semaphore(0)
        for target in busy, busy, asleep:
            threading.Thread(target=target, daemon=True).start(); started.acquire()
        """,
    )
    rows = result.rows()
    assert (rows["busy"]["unfinished"], rows["asleep"]["unfinished"]) == (2, 1)
    assert rows["work"]["calls"] >= 60000 and result.stderr == ""
    assert result.info()["processes"][0]["complete"]


SLOW_DISK = """
    #define _GNU_SOURCE
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
    {
        syscall(SYS_nanosleep, &(struct timespec){0, 8000000}, NULL);
        return syscall(SYS_pwrite64, fd, bytes, size, offset);
    }
"""


@pytest.mark.pythons(min=(3, 10), max=(3, 10))
def test_a_slow_ending_gives_no_daemon_thread_the_time_to_crash(python, trace, tmp_path):
    """Python 3.10 lets such a thread write to the freed interpreter, in about one run of three."""
    source = """
        import threading
        def work(): pass
        def busy():
            for _ in range(3000): work()
            started.release()
            while True: work()
        started = threading.Semaphore(0)
        for _ in range(2):
            threading.Thread(target=busy, daemon=True).start(); started.acquire()
        """
    slow_disk = compile_c(SLOW_DISK, tmp_path / "slow_disk.so", "-shared", "-fPIC")
    for _ in range(6):
        result = trace(python, source, env={"LD_PRELOAD": f"{AGENT} {slow_disk}"})
        assert result.info()["processes"][0]["complete"]


# It counts finished calls in a shared mapping, and makes a new function now and then.
REPORTER = """
import mmap
with open("count", "r+b") as file:
    count = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
def main():
    while True:
        name = f"work{count[0] // 1000}"
        exec(f"def {name}(): pass", globals())
        for _ in range(1000):
            globals()[name]()
            count[0] += 1
print("ready")
main()
"""


def counter_in(directory):
    directory.mkdir(exist_ok=True)
    with open(directory / "count", "w+b") as file:
        file.truncate(8)
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")


def recorded_work(program):
    """The number of calls, having checked that each is under the right name, once."""
    rows = program.summary()["functions"]
    calls = {row["name"]: row["calls"] for row in rows if row["name"].startswith("work")}
    total = sum(calls.values())
    assert calls == {f"work{n // 1000}": min(1000, total - n) for n in range(0, total, 1000)}
    return total


def kill_at_random(python, tmp_path, times):
    chance = random.Random(python.name)
    for attempt in range(times):
        count = counter_in(tmp_path / str(attempt))
        with running(tmp_path / str(attempt), python, REPORTER) as program:
            program.line()
            time.sleep(chance.uniform(0, 0.03))
        assert count[0] <= recorded_work(program) <= count[0] + 1


def test_sigkill_at_a_few_random_moments(python, tmp_path):
    kill_at_random(python, tmp_path, 5)


@pytest.mark.full
def test_sigkill_at_200_random_moments(one_python, tmp_path):
    kill_at_random(one_python, tmp_path, 200)


KILLER = """
    #define _GNU_SOURCE
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
    {
        static int writes;
        if (++writes < atoi(getenv("FATAL_WRITE")))
            return syscall(SYS_pwrite64, fd, bytes, size, offset);
        syscall(SYS_pwrite64, fd, bytes, size * atoi(getenv("HALVES")) / 2, offset);
        return raise(SIGKILL);
    }
    """


@pytest.mark.parametrize("halves", [0, 1, 2], ids=["before", "within", "after"])
def test_sigkill_in_the_middle_of_sealing(one_python, tmp_path, halves):
    killer = compile_c(KILLER, tmp_path / "killer.so", "-shared", "-fPIC")
    for write in range(2, 10):
        count = counter_in(tmp_path / str(write))
        env = {"LD_PRELOAD": f"{killer}:{AGENT}", "FATAL_WRITE": write, "HALVES": halves}
        with running(tmp_path / str(write), one_python, REPORTER, **env) as program:
            program.finish(-signal.SIGKILL)
        assert count[0] <= recorded_work(program) <= count[0] + 1
    assert count[0]


def test_a_running_program_can_be_read_at_any_time(main_pythons, tmp_path):
    count = counter_in(tmp_path)
    with running(tmp_path, main_pythons, REPORTER) as program:
        program.line()
        for _ in range(10):
            before = count[0]
            assert before <= recorded_work(program) <= count[0] + 1
        assert pytrace("check", program.dir).stdout.startswith("ok")
