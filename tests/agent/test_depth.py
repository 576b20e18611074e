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
def test_to_the_very_end_of_the_stack(python, trace, tmp_path):
    """The untraced program is run until it crashes, to learn how deep it can go."""
    probe = DESCEND + textwrap.dedent("""
        import os
        def descend(n):
            if n % 100 == 0: os.write(1, b"%d\\n" % n)
            return descend(n + 1) + 1
        descend(0)
        """)
    crashed = run(python.path, "-c", probe, status=-11, cwd=tmp_path)
    depth = int(crashed.stdout.split()[-1]) - 100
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


@pytest.mark.pythons(min=(3, 11), max=(3, 11))
def test_a_stack_that_cannot_grow_loses_calls_and_says_so(python, trace):
    result = trace(
        python,
        """
        import sys, threading
        def descend(n): return descend(n - 1) + 1 if n else 0
        def afterwards(): pass
        def work():
            sys.setrecursionlimit(300_000)
            print(descend(200_000))
            afterwards()
        threading.stack_size(256 << 10)
        threading.Thread(target=work).start()
        """,
    )
    assert result.stdout == "200000\n"
    assert result.stderr.count("calls are missing: recursion went deeper") == 1
    assert result.summary()["truncated"]
    assert result.summary()["lost_events"] > 0
    rows = result.rows()
    assert (rows["afterwards"]["calls"], rows["descend"]["unfinished"]) == (1, 0)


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
