"""Arrows to threads and processes."""

import pytest

from support import perfetto, pytrace
from support.decoded import FLOW_END, FLOW_START, images, marks, plain

PROGRAM = """
import _thread, multiprocessing, os, subprocess, sys, threading
def by_threading():
    thread = threading.Thread(target=int)
    thread.start(), thread.join()
def by_thread():
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(lambda: done.release(), ())
    done.acquire()
def by_fork():
    os.wait() if os.fork() else os._exit(0)
def by_subprocess():
    subprocess.run([sys.executable, "-c", "pass"])
def by_spawn():
    process = multiprocessing.get_context("spawn").Process(target=int)
    process.start(), process.join()
if __name__ == "__main__":
    by_fork(), by_subprocess(), by_spawn(), by_threading(), by_thread()
"""
STARTERS = ["by_fork", "by_spawn", "by_subprocess", "by_thread", "by_threading"]
WITHOUT_WAITS = {"events": "-waits"}  # A wait for a lock has an arrow too.


def test_each_start_has_an_arrow(python, trace):
    found = [
        m
        for each in images(trace(python, PROGRAM, env=WITHOUT_WAITS))
        for m in marks(each, FLOW_START, FLOW_END)
    ]
    ends = {mark.payload[0]: mark for mark in found if mark.type == FLOW_END}
    starters = []
    for start in (mark for mark in found if mark.type == FLOW_START):
        (name,) = (plain(name) for name in start.stack if name.startswith("by_"))
        end = ends[start.payload[0]]
        assert (end.pid == start.pid) == name.startswith("by_thread")
        assert (end.pid, end.thread) != (start.pid, start.thread)
        starters.append(name)
    assert sorted(starters) == STARTERS


@pytest.mark.full
@pytest.mark.parametrize("extension", ["json", "pftrace"])
def test_perfetto_draws_them(one_python, trace, tmp_path, extension):
    file = tmp_path / f"trace.{extension}"
    pytrace("convert", trace(one_python, PROGRAM, env=WITHOUT_WAITS).dir, "-o", file)
    assert perfetto.import_errors(file) == {}
    (rows,) = perfetto.query(
        file,
        "select (select name from ancestor_slice(slice_out) where name like 'by_%' union "
        "select name from slice where id = slice_out and name like 'by_%') from flow",
    )
    # A child that calls exec may, on a loaded machine, start before its parent learns its pid.
    assert {"by_fork", "by_thread", "by_threading"} <= {name for (name,) in rows} <= set(STARTERS)
