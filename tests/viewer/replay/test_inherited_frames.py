"""A frame that a forked child inherited gains only the time that the child spent in its code."""

import pytest

from support import Trace, pytrace
from support.synthetic import Image
from support.synthetic_calls import figures, report


def write_parent(directory, end):
    image = Image(pid=100)
    main, spawn = image.symbol("main"), image.symbol("spawn")
    image.thread().call(0, main).call(1, spawn).exit(5, spawn).exit(end, main)
    image.write(directory)


def write_child(directory, pid, end=900):
    """It returns from `spawn`, works, is paused once, and never leaves `main`."""
    image = Image(pid=pid, ppid=100, forked=True)
    main, spawn, work = map(image.symbol, ("main", "spawn", "work"))
    thread = image.thread().open(10, main).line(10, 2).open(10, spawn).exit(12, spawn)
    thread.call(20, work).seal().line(300, 7).seal().switch(400, 0).open(500, main).open(500, work)
    thread.exit(end - 5, work)
    image.write(directory, end=end)


@pytest.fixture
def pool(tmp_path):
    write_parent(tmp_path, end=1000)
    for pid in (101, 102, 103):
        write_child(tmp_path, pid)
    return tmp_path


def test_the_summary_and_the_tree(pool):
    assert figures("calls subcalls unfinished total_ns self_ns", pool) == {
        "main": (1, 4, 0, 1000 + 3 * 13, 996 + 3 * 13),
        "spawn": (1, 0, 0, 4 + 3 * 2, 4 + 3 * 2),
        "work": (3, 0, 0, 3 * 775, 3 * 775),
    }
    roots = {n["name"]: n["total_ns"] for n in report("tree", pool)["nodes"] if not n["parent"]}
    assert (roots["main"], roots["work"]) == (1039, 2325)


def test_dropped_calls_and_windows_add_nothing_to_them(pool):
    assert figures("total_ns", pool, "--include=main") == {"main": (1039,)}
    assert figures("total_ns", pool, "--from=600ns", "--to=700ns") == {
        "main": (100,),
        "work": (300,),
    }


def test_the_timeline_still_shows_them(pool):
    assert Trace(pool).tree("--pid=101", "--to=400ns") == "main\n  spawn\n  work\n"


def test_a_daemon_carries_them_on(tmp_path):
    write_parent(tmp_path, end=30)
    write_child(tmp_path, 101, end=600)
    write_child(tmp_path, 102, end=900)
    assert figures("total_ns", tmp_path, "--pid=101")["main"] == (13,)
    assert figures("total_ns", tmp_path, "--pid=102")["main"] == (790,)


def test_many_real_workers_leave_main_within_the_run(main_pythons, trace):
    source = """
        import multiprocessing, time
        def work(_): time.sleep(0.05)
        def main():
            with multiprocessing.get_context("fork").Pool(8, maxtasksperchild=1) as pool:
                pool.map(work, range(16), 1)
        main()
        """
    result = trace(main_pythons, source)
    duration = result.info()["duration_ns"]
    for flags in ((), ("--include=@app",)):
        rows = result.rows(*flags)
        assert rows["work"]["total_ns"] >= 16 * 0.05e9
        assert 0.1e9 <= rows["main"]["total_ns"] <= duration
    stacks = pytrace("convert", result.dir, "-f", "folded", "-o", "-").stdout.splitlines()
    in_main = [int(line.split()[-1]) for line in stacks if ";main " in line]
    assert 0.1e9 <= sum(in_main) <= duration
