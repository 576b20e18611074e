"""Recursion that works untraced works traced, though the frame hook uses the C stack."""

import textwrap

import pytest

from support import Trace, agent_env, run

DESCEND = """
import sys, threading
sys.setrecursionlimit(300_000)
def descend(n): return descend(n - 1) + 1 if n else 0
"""


# Older versions recurse in C themselves, and crash much deeper than this.
def deepest(python, stack_size=8 << 20):
    return 200_000 if python.version >= (3, 11) else stack_size // 700


def check(result, depth):
    assert (result.stdout, result.stderr) == (f"{depth}\n", "")
    row = result.rows()["descend"]
    assert (row["calls"], row["unfinished"]) == (depth + 1, 0)
    assert not result.summary()["truncated"]


def test_on_the_main_thread(python, trace):
    depth = deepest(python)
    check(trace(python, DESCEND + f"print(descend({depth}))"), depth)


@pytest.mark.pythons(min=(3, 11), max=(3, 11))
def test_under_a_small_hard_stack_limit(python, tmp_path):
    (tmp_path / "app.py").write_text(DESCEND + "print(descend(200_000))")
    command = ["bash", "-c", 'ulimit -s 512 && exec "$@"', "-", python.path, tmp_path / "app.py"]
    done = run(*command, env=agent_env(tmp_path / "trace"))
    check(Trace(tmp_path / "trace", done.stdout, done.stderr), 200_000)


@pytest.mark.pythons(max=(3, 10))
def test_to_the_last_sixteenth_of_the_stack(python, trace, tmp_path):
    """The untraced program is run until it crashes, to learn how deep it can go."""
    probe = DESCEND + textwrap.dedent("""
        import os
        def descend(n):
            if n % 100 == 0: os.write(1, b"%d\\n" % n)
            return descend(n + 1) + 1
        descend(0)
        """)
    crashed = run(python.path, "-c", probe, status=-11, cwd=tmp_path)
    depth = int(crashed.stdout.split()[-1]) * 15 // 16
    check(trace(python, DESCEND + f"print(descend({depth}))"), depth)


def test_on_a_thread_with_a_small_stack(python, trace):
    depth = deepest(python, 256 << 10)
    source = f"""
threading.stack_size(256 << 10)
threading.Thread(target=lambda: print(descend({depth}))).start()
"""
    check(trace(python, DESCEND + source), depth)


@pytest.mark.full
def test_inside_a_greenlet(python, trace):
    depth = deepest(python)
    source = f"""
import greenlet
main = greenlet.getcurrent()
def descend(n): return descend(n - 1) + 1 if n else main.switch()
deep = greenlet.greenlet(descend)
deep.switch({depth})
print(deep.switch(0))
"""
    result = trace(python.with_packages("greenlet"), DESCEND + source)
    assert (result.stdout, result.stderr) == (f"{depth}\n", "")
    assert result.rows()["descend"]["calls"] == depth + 1


def test_a_thread_that_raises_the_limit_itself(python, trace):
    depth = deepest(python, 256 << 10)
    result = trace(
        python,
        f"""
        import sys, threading
        def descend(n): return descend(n - 1) + 1 if n else 0
        def afterwards(): pass
        def work():
            sys.setrecursionlimit(300_000)
            print(descend({depth}))
            afterwards()
        threading.stack_size(256 << 10)
        threading.Thread(target=work).start()
        """,
    )
    check(result, depth)
    assert result.rows()["afterwards"]["calls"] == 1


@pytest.mark.pythons(min=(3, 11), max=(3, 11))
def test_c_code_at_the_bottom_still_has_its_stack(python, trace):
    source = """
def descend(n, nested): return descend(n - 1, nested) if n else len(repr(nested))
def work():
    nested = []
    for _ in range(24_999): nested = [nested]
    print(descend(50_000, nested))
threading.stack_size(8 << 20)
threading.Thread(target=work).start()
"""
    check(trace(python, DESCEND + source), 50_000)


def test_threads_keep_the_size_of_their_stacks(python, trace):
    source = """
import ctypes
libc = ctypes.CDLL(None)
def show():
    attributes, size = ctypes.create_string_buffer(128), ctypes.c_size_t()
    libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
    libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    print(size.value)
threading.Thread(target=show).start()
"""
    result = trace(python, DESCEND + source)
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout


def test_other_threads_are_counted_while_one_is_deep(python, trace):
    """The deep threads give up the GIL at every level, and threads start while they are down."""
    depth = deepest(python, 256 << 10) // 10 + 200
    source = f"""
import time
def leaf(): pass
def busy():
    for _ in range(20_000): leaf()
def descend(n):
    time.sleep(0)
    if n: return descend(n - 1)
    late = threading.Thread(target=busy); late.start(); busy(); late.join()
threading.stack_size(256 << 10)
sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=descend, args=({depth},)) for _ in range(2)]
threads.append(threading.Thread(target=busy))
for thread in threads: thread.start()
for thread in threads: thread.join()
"""
    result = trace(python, DESCEND + source)
    rows = result.rows()
    assert (rows["leaf"]["calls"], rows["descend"]["calls"]) == (100_000, 2 * depth + 2)
    assert (result.stderr, result.summary()["truncated"]) == ("", False)


@pytest.mark.pythons(min=(3, 11))
def test_through_getitem(python, trace):
    """Untraced, these calls are inlined. Up to 3.11 no hook allows that, so some go unseen."""
    source = """
class Chain:
    def __getitem__(self, n): return self[n - 1] + 1 if n else 0
def afterwards(): return Chain()[1]
print(Chain()[100_000])
afterwards()
"""
    if python.version >= (3, 12):
        source = source.replace("100_000", "500")
    result = trace(python, DESCEND + source)
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout
    assert ("recursion through __getitem__" in result.stderr) == (python.version < (3, 12))
    assert result.summary()["truncated"] == (python.version < (3, 12))
    name = "Chain.__getitem__"
    assert result.tree("--max-depth", "4").endswith(f"  afterwards\n    {name}\n      {name}\n")


def test_recursion_error_comes_at_the_same_depth(python, trace):
    result = trace(
        python,
        """
        depth = 0
        def endless():
            global depth
            depth += 1
            endless()
        def afterwards(): pass
        try: endless()
        except RecursionError: print(depth)
        afterwards()
        """,
    )
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout
    assert result.tree("--max-depth", "2") == "<module>\n  endless\n  afterwards\n"
    assert result.rows()["endless"]["calls"] == int(result.stdout)
