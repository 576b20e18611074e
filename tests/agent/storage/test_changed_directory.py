"""Someone moves the trace directory, or truncates its files, while the program runs."""

import os
import signal

import pytest

from support import Trace, pytrace
from support.running import running
from support.trimmed import directory_size

SERVER = """
import os, resource, subprocess, sys, time
def work(): pass
def busy(calls):
    for _ in range(calls): work()

# Calls in a random order compress badly, so they fill a limit sooner.
noise = [eval("lambda: 0", {"__name__": f"m{number}"}) for number in range(256)]
def fill(calls):
    for byte in os.urandom(calls): noise[byte]()

def forked():
    if not os.fork():
        busy(10); os._exit(0)
    os.wait()
def spawned():
    subprocess.run([sys.executable, __file__], input=b"busy(100)", stdout=subprocess.DEVNULL)
for request in sys.stdin: print(eval(request))
"""


@pytest.mark.parametrize("first", ["busy(0)", "os.closerange(3, 2000)"])
@pytest.mark.parametrize("keep_last", [None, "40M"])
def test_recording_goes_on_in_a_moved_directory(main_pythons, tmp_path, keep_last, first):
    moved = Trace(tmp_path / "a new name")
    with running(tmp_path, main_pythons, SERVER, keep_last=keep_last) as program:
        program.ask("busy(100000)")
        program.dir.rename(moved.dir)
        for request in first, "forked()", "spawned()", "fill(500000)", "busy(100000)":
            program.ask(request)
        program.finish()
    assert program.stderr == "" and not program.dir.exists()
    assert moved.rows()["work"]["calls"] == 200110
    assert {file.suffix for file in moved.dir.iterdir()} <= {".pytrace", ".part"}
    assert pytrace("check", moved.dir).stderr == ""


def test_a_moved_flight_recorder_keeps_its_limit_and_takes_orders(one_python, tmp_path):
    moved = Trace(tmp_path / "moved")
    with running(tmp_path, one_python, SERVER, keep_last="4M") as program:
        program.ask("busy(1)")
        program.dir.rename(moved.dir)
        program.dir.mkdir()
        program.ask("fill(4000000), busy(7)")
        pytrace("pause", moved.dir)
        program.ask("time.sleep(0.02), busy(1000)")
        program.finish()
    assert program.stderr == "" and not os.listdir(program.dir)
    assert directory_size(moved.dir) <= 4 * 2**20
    assert moved.rows()["work"]["calls"] == 7


@pytest.mark.parametrize(("buffers", "status"), [(None, -signal.SIGBUS), ("memory", 0)])
def test_truncated_files_do_no_harm_only_with_buffers_in_memory(
    main_pythons, tmp_path, buffers, status
):
    with running(tmp_path, main_pythons, SERVER, buffers=buffers) as program:
        program.ask("resource.setrlimit(resource.RLIMIT_CORE, (0, 0))")
        for file in program.dir.glob("[!.]*"):
            os.truncate(file, 0)
        program.process.stdin.write("busy(100000)\n")
        program.finish(status)
    if buffers:
        said = "pytrace: recording stopped: the trace file was truncated or replaced\n"
        assert (program.stdout, program.stderr) == ("None\n", said)
