"""The agent falls back or stops, says so once, and counts the loss. The program runs on."""

import textwrap

import pytest

from support import AGENT, Trace, agent_env, compile_c, need, pytrace, run

CALLS = 300000
WORK = f"""
import os, shutil, threading
def work(): pass
def busy(calls={CALLS}):
    for _ in range(calls): work()
def in_thread():
    thread = threading.Thread(target=busy); thread.start(); thread.join()
"""


def assert_loss_is_counted(result, calls):
    summary = result.summary()
    recorded = sum(row["calls"] for row in summary["functions"] if row["name"] == "work")
    assert summary["truncated"] and 0 < recorded < calls
    assert summary["lost_events"] >= 2 * (calls - recorded)


def on_small_disk(python, tmp_path, source):
    """Traces onto a 4 MB file system that only this run sees, and copies the trace off it."""
    (tmp_path / "disk").mkdir()
    (tmp_path / "app.py").write_text(WORK + textwrap.dedent(source) + "print('alive')\n")
    unshare = [need("unshare"), "--map-root-user", "--mount"]
    if run(*unshare, "mount", "-t", "tmpfs", "none", tmp_path / "disk", status=None).returncode:
        pytest.skip("this user can't mount a tmpfs in a namespace")
    script = """mount -t tmpfs -o size=4m none disk
        LD_PRELOAD=$1 PYTRACE_OUTPUT=disk/trace "$2" app.py && cp -r disk/trace ."""
    done = run(*unshare, "sh", "-ec", script, "sh", AGENT, python.path, cwd=tmp_path)
    assert done.stdout == "alive\n"
    return Trace(tmp_path / "trace", done.stdout, done.stderr)


def test_a_disk_that_the_program_fills(python, tmp_path):
    source = """
        busy(100)
        try:
            with open("disk/filler", "wb", 0) as file:
                while True: file.write(bytes(4096))
        except OSError:
            pass
        busy(); in_thread()
        """
    result = on_small_disk(python, tmp_path, source)
    (line,) = result.stderr.splitlines()
    assert "recording stopped" in line and ("No space left" in line or "nearly full" in line)
    assert_loss_is_counted(result, 2 * CALLS + 100)


def test_the_last_of_the_disk_is_left_to_the_program(one_python, tmp_path):
    source = """
        with open("disk/filler", "wb") as file: file.write(bytes(3300000))
        busy(3000000)
        with open("disk/result", "wb") as file: file.write(bytes(100000))
        """
    result = on_small_disk(one_python, tmp_path, source)
    (line,) = result.stderr.splitlines()
    assert "the disk is nearly full" in line
    assert_loss_is_counted(result, 3000000)


def test_a_deleted_directory(python, trace):
    result = trace(python, WORK + "shutil.rmtree('trace'); busy(); in_thread(); print('alive')")
    assert result.stdout == "alive\n" and not result.dir.exists()
    assert result.stderr == "pytrace: recording stopped: the trace file was deleted\n"


def test_max_size_holds_for_the_whole_run(main_pythons, trace):
    source = """
for _ in range(3):
    if not os.fork():
        busy(2000000); os._exit(0)
print([os.wait()[1] for _ in range(3)])
"""
    result = trace(main_pythons, WORK + source, env={"max_size": "1500K"})
    assert result.stdout == "[0, 0, 0]\n"
    assert {"PYTRACE_MAX_SIZE" in line for line in result.stderr.splitlines()} == {True}
    assert sum(file.stat().st_size for file in result.dir.glob("*.pytrace")) <= 1500 * 1024
    assert_loss_is_counted(result, 6000000)


REFUSALS = {
    "fallocate": """
        #include <errno.h>
        int fallocate64(void) { errno = EOPNOTSUPP; return -1; }
        """,
    "mmap": """
        #include <errno.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void *mmap64(void *at, size_t size, int access, int flags, int fd, off_t offset)
        {
            if (fd < 0 || !(flags & MAP_SHARED))
                return (void *)syscall(SYS_mmap, at, size, access, flags, fd, offset);
            errno = ENODEV;
            return MAP_FAILED;
        }
        """,
}


def trace_without(call, python, tmp_path, ending, status=0):
    refusal = compile_c(REFUSALS[call], tmp_path / "refusal.so", "-shared", "-fPIC")
    (tmp_path / "app.py").write_text(WORK + "busy(); in_thread(); " + ending)
    env = agent_env(tmp_path / "trace", LD_PRELOAD=f"{refusal}:{AGENT}")
    done = run(python.path, tmp_path / "app.py", env=env, status=status)
    return Trace(tmp_path / "trace", done.stdout, done.stderr)


def test_no_fallocate(one_python, tmp_path):
    result = trace_without("fallocate", one_python, tmp_path, "os.kill(os.getpid(), 9)", -9)
    assert (result.rows()["work"]["calls"], result.stderr) == (2 * CALLS, "")


def test_no_shared_mappings(one_python, tmp_path):
    result = trace_without("mmap", one_python, tmp_path, "pass")
    (line,) = result.stderr.splitlines()
    assert "buffering in memory" in line and result.rows()["work"]["calls"] == 2 * CALLS


def test_a_kill_with_buffers_in_memory_is_known_to_lose_the_end(one_python, trace):
    source = WORK + "busy(); os.kill(os.getpid(), 9)"
    result = trace(one_python, source, env={"buffers": "memory"}, status=-9)
    assert result.summary()["truncated"]
    assert "missing" in pytrace("summary", result.dir).stderr
