"""However processes come to be, they land in one trace, and nothing is counted twice."""

import os
import tempfile
from pathlib import Path

import pytest

from support import Trace, agent_env, pytrace, run


def calls_by_pid(result, name):
    rows = result.summary("--by", "process")["functions"]
    return {row["pid"]: row["calls"] for row in rows if row["name"] == name}


def parents(result):
    return {process["pid"]: process["ppid"] for process in result.info()["processes"]}


FORKS = {
    "os.fork": "os.fork",
    "fork": "ctypes.PyDLL(None).fork",
    "_Fork": "ctypes.PyDLL(None)._Fork",
}


@pytest.mark.parametrize("how", FORKS)
def test_a_fork_inherits_frames_and_no_counts(python, trace, how):
    result = trace(
        python,
        f"""
        import ctypes, os
        def work(): pass
        def inner():
            work()
            child = {FORKS[how]}()
            for _ in range(2 if child else 20000): work()
            return child
        def outer(): return inner()
        child = outer()
        if not child: os._exit(0)
        print(os.getpid(), child, os.waitpid(child, 0)[1])
        """,
    )
    parent, child, status = map(int, result.stdout.split())
    assert (status, result.stderr) == (0, "")
    assert calls_by_pid(result, "work") == {parent: 3, child: 20000}
    assert calls_by_pid(result, "inner") == {parent: 1, child: 0}
    assert parents(result)[child] == parent
    assert result.tree("--pid", child) == "<module>\n  outer\n    inner\n" + "      work\n" * 20000


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(python, trace, method):
    result = trace(
        python,
        f"""
        import concurrent.futures, multiprocessing, os
        def work(_): return os.getpid()
        def named(): print(work(0), flush=True)
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            process = context.Process(target=named, name="the named one")
            process.start(); process.join()
            with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
                print(*pool.map(work, range(20)))
            with context.Pool(1) as pool:
                print(*pool.map(work, range(5)))
        """,
    )
    pids = list(map(int, result.stdout.split()))
    assert calls_by_pid(result, "work") == {pid: pids.count(pid) for pid in pids}
    names = {process["pid"]: process["name"] for process in result.info()["processes"]}
    assert names[pids[0]] == "the named one"


FAMILY = """
import os, subprocess, sys
def work(): pass
role = sys.argv[1]
work()
print(role, os.getpid(), flush=True)
again = [sys.executable, __file__]
if role == "first":
    subprocess.run([*again, "child"])
    os.system(" ".join([*again, "shell", "; true"]))
    if not os.fork():
        work(); print("fork", os.getpid(), flush=True); os._exit(0)
    os.wait()
    os.chdir("/")
    os.execv(sys.executable, [*again, "replaced"])
if role == "child":
    os.waitpid(os.posix_spawn(sys.executable, [*again, "grandchild"], os.environ), 0)
"""


def test_subprocess_shell_grandchild_and_exec(python, trace):
    result = trace(python, FAMILY, args=["first"])
    pids = {role: int(pid) for role, pid in map(str.split, result.stdout.splitlines())}
    assert len(pids) == 6 and pids["replaced"] == pids["first"]
    rows = [r for r in result.summary("--by", "process")["functions"] if r["name"] == "work"]
    assert sorted(row["pid"] for row in rows for _ in range(row["calls"])) == sorted(pids.values())
    processes = result.info()["processes"]
    images = {(process["argv"][-1], process["pid"]) for process in processes}
    assert {*pids.items()} - images == {("fork", pids["fork"])}
    family = parents(result)
    assert (family[pids["child"]], family[pids["grandchild"]]) == (pids["first"], pids["child"])


def test_children_can_be_left_out(python, trace):
    result = trace(python, FAMILY, args=["first"], env={"children": "0"})
    assert len(result.stdout.splitlines()) == 6
    first = int(result.stdout.split()[1])
    assert set(parents(result)) == {first}
    assert result.rows()["work"]["calls"] == 2


def test_the_default_directory_holds_the_whole_tree(one_python, tmp_path):
    (tmp_path / "app.py").write_text(FAMILY)
    done = run(one_python.path, tmp_path / "app.py", "first", cwd=tmp_path, env=agent_env(None))
    (directory,) = tmp_path.glob("pytrace-*")
    assert done.stderr == f"pytrace: tracing to {directory}\n"
    assert Trace(directory).rows()["work"]["calls"] == 6


DROPS_PRIVILEGES = """
import os
def work(): pass
os.setgid(65534); os.setuid(65534)
for _ in range(100000): work()
if not os.fork():
    for _ in range(7): work()
    os._exit(0)
print(os.wait()[1])
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can drop privileges")
@pytest.mark.parametrize("mode", ["600", "666"])
def test_dropped_privileges(main_pythons, mode):
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        directory = Path(scratch, "trace")
        env = agent_env(directory, mode=mode)
        done = run(main_pythons.path, "-c", DROPS_PRIVILEGES, cwd=scratch, env=env)
        counts = sorted(calls_by_pid(Trace(directory), "work").values())
        pytrace("check", directory)
    assert done.stdout == "0\n"
    if mode == "666":
        assert (counts, done.stderr) == ([7, 100000], "")
    else:
        (line,) = done.stderr.splitlines()
        assert counts == [100000] and "Permission denied; running untraced" in line
