"""PYTRACE_KEEP_LAST keeps the newest part of a real run, within its size."""

import itertools
import signal
import threading

import pytest

from support import pytrace
from support.running import running
from support.trimmed import directory_size

LIMIT = 4 * 2**20
SERVER = """
import os, sys, threading

def first(): pass
def tick(): pass
def last(): pass

# Calls in a random order compress badly, so they fill the limit sooner.
noise = [eval("lambda: 0", {"__name__": f"m{number}"}) for number in range(256)]

def fill(thousands):
    for byte in os.urandom(1000 * thousands):
        noise[byte]()

def sleeper(ready):
    for _ in range(40_000):
        tick()
    ready.set()
    threading.Event().wait()

def die(_):
    os.kill(os.getpid(), 9)

def worker(thousands, leave=sys.exit):
    pid = os.fork()
    if not pid:
        fill(thousands)
        leave(0)
    os.waitpid(pid, 0)
    return pid

def serve():
    for request in sys.stdin:
        print(eval(request))

first()
ready = threading.Event()
threading.Thread(target=sleeper, args=[ready], name="idle", daemon=True).start()
ready.wait()
serve()
"""


def fill_until_gone(program, pattern, *directories):
    """Goes on until no file matches, and checks the size at each step."""
    for _ in range(1000):
        program.ask("fill(100)")
        assert sum(map(directory_size, (program.dir, *directories))) <= LIMIT
        if not any(program.dir.glob(pattern)):
            return
    pytest.fail(f"{pattern} was never discarded")


@pytest.mark.parametrize("ending", ["running", "killed", "clean"])
def test_the_newest_part_has_its_names_and_open_frames(main_pythons, tmp_path, ending):
    with running(tmp_path, main_pythons, SERVER, keep_last=LIMIT) as program:
        program.ask("fill(1000)")
        fill_until_gone(program, "*.0.[0-9].part")
        program.ask("[last() for _ in range(7)]")
        if ending == "killed":
            program.kill()
        if ending != "running":
            program.finish(-signal.SIGKILL if ending == "killed" else 0)
        assert LIMIT / 2 < directory_size(program.dir) <= LIMIT
        rows, info = program.rows("--by=thread"), program.info()
        said = pytrace("check", program.dir).stderr
    assert "only the newest part of the run was kept" in said
    assert (info["truncated"], info["lost_events"]) == (True, 0)
    assert "first" not in rows
    assert rows["last"]["calls"] == 7
    assert (rows["serve"]["calls"], rows["serve"]["unfinished"]) == (0, ending != "clean")
    assert rows["serve"]["total_ns"] >= rows["fill"]["total_ns"] > 0
    # This thread's chunks are all gone, and it has recorded nothing since.
    assert [rows["sleeper"][key] for key in ("calls", "unfinished", "thread")] == [0, 1, "idle"]
    assert 0 < rows["tick"]["calls"] < 40_000


def test_a_run_that_fits_is_whole(one_python, tmp_path):
    with running(tmp_path, one_python, SERVER, keep_last=LIMIT) as program:
        program.ask("fill(200)")
        program.finish()
    assert len(list(program.dir.glob("*.part"))) > 1
    assert not pytrace("check", program.dir).stderr
    rows = program.summary()["functions"]
    assert sum(row["calls"] for row in rows if row["name"] == "<lambda>") == 200_000
    max(program.dir.glob("*.part"), key=lambda part: int(part.suffixes[-2][1:])).unlink()
    assert "the file is missing" in pytrace("check", program.dir, status=3).stdout


@pytest.mark.parametrize("buffers", [None, "local"])
def test_the_files_of_ended_workers_go(one_python, tmp_path, buffers):
    others = [tmp_path / buffers] if buffers else []
    with running(tmp_path, one_python, SERVER, keep_last=LIMIT, buffers=buffers) as program:
        pids = []
        for leave in ["sys.exit", "die"] * 15:
            pids.append(int(program.ask(f"worker(30, {leave})")))
            assert sum(map(directory_size, (program.dir, *others))) <= LIMIT
        master, *workers = (process["pid"] for process in program.info()["processes"])
        assert master == program.process.pid
        assert 4 < len(workers) < len(pids)
        assert workers == pids[-len(workers) :]
        fill_until_gone(program, f"*.{pids[-1]}.0.pytrace", *others)
        assert {file.name.split(".")[2] for file in tmp_path.glob("*/[!.]*")} == {str(master)}


def test_it_is_read_while_it_discards(one_python, tmp_path):
    with running(tmp_path, one_python, SERVER, keep_last=LIMIT) as program:
        program.ask("fill(2000)")
        done = threading.Event()

        def keep_busy():
            for request in itertools.cycle(["fill(100)", "worker(50, die)", "worker(50)"]):
                if done.is_set():
                    return
                program.ask(request)

        writer = threading.Thread(target=keep_busy)
        writer.start()
        try:
            for _ in range(25):
                assert program.rows()["serve"]["unfinished"]
        finally:
            done.set()
            writer.join()


def test_buffers_that_alone_fill_the_limit_stop_the_recording(one_python, trace):
    source = """
        import threading
        barrier = threading.Barrier(30)
        threads = [threading.Thread(target=barrier.wait) for _ in range(30)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print("unharmed")
    """
    result = trace(one_python, source, env={"keep_last": LIMIT})
    assert result.stdout == "unharmed\n"
    assert result.stderr.count("alone fill PYTRACE_KEEP_LAST; raise it") == 1
    assert result.info()["lost_events"]
