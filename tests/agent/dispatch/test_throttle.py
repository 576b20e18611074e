"""PYTRACE_THROTTLE. The limit is far above what a loaded machine gives a tiny call."""

import pytest

from support import decoder, pytrace

pytestmark = pytest.mark.hooks("frame")

ENV = {"throttle": "100:0.1s"}


def assert_balanced(result, *long_names):
    """No frame but the module's and the named ones may enclose a call of `after`."""
    for image in decoder.read_directory(result.dir):
        open_names = []
        for call in image.calls:
            open_names[call.depth :] = [call.symbol.name]
            if call.symbol.name == "after":
                assert set(open_names) <= {"<module>", "after", *long_names}, open_names
    assert not any(row["unfinished"] for row in result.rows().values())


def test_a_hot_function_is_muted_and_marked(python, trace):
    source = """
        def tiny(): pass
        def rare(): pass
        def after(): pass
        for _ in range(5000): tiny()
        for _ in range(99): rare()
        after()
        """
    result = trace(python, source, env=ENV)
    rows = result.rows()
    assert (rows["tiny"]["calls"], rows["tiny"]["muted"]) == (100, True)
    assert (rows["rare"]["calls"], rows["rare"]["muted"]) == (99, False)
    assert result.summary()["settings"]["throttle"] == "100:100000000ns"
    assert "lower bounds" in pytrace("summary", result.dir, "--include", "@app").stdout
    assert_balanced(result)


def test_a_slow_function_is_kept(main_pythons, trace):
    source = """
        import time
        def slow(): time.sleep(0.0002)
        for _ in range(50): slow()
        """
    row = trace(main_pythons, source, env={"throttle": "10 : 100US"}).rows()["slow"]
    assert (row["calls"], row["muted"]) == (50, False)


@pytest.mark.pythons(min=(3, 12))
def test_a_muted_function_is_no_longer_instrumented(python, trace):
    source = """
        import dis
        def tiny(): pass
        for _ in range(500): tiny()
        print([i.opname for i in dis.get_instructions(tiny, adaptive=True) if "INSTR" in i.opname])
        """
    assert trace(python, source, env=ENV).stdout == "[]\n"


def test_muting_in_the_middle_of_a_recursion(python, trace):
    source = """
        def fib(n):
            if n == 0: raise KeyError
            try: return n if n < 2 else fib(n - 1) + fib(n - 2)
            except KeyError: return 1
            finally:
                if n == 18: last()
        def last(): pass
        def after(): pass
        fib(18), after(), fib(10), after()
        """
    result = trace(python, source, env=ENV)
    assert result.rows()["fib"]["muted"]
    assert 100 <= result.rows()["fib"]["calls"] < 120
    assert result.tree().endswith("\n    last\n  after\n  after\n")
    assert_balanced(result)


def test_muting_a_generator(python, trace):
    source = """
        def numbers():
            while True:
                try: yield
                except KeyError: pass
        def after(): pass
        each = numbers()
        for turn in range(300):
            next(each)
            if turn % 7 == 0: each.throw(KeyError)
            if turn % 10 == 0: after()
        each.close()
        """
    result = trace(python, source, env=ENV)
    row = result.rows()["numbers"]
    assert (row["calls"] + row["resumes"], row["muted"]) == (100, True)
    assert_balanced(result)


def test_muting_while_other_threads_are_inside(python, trace):
    source = """
        import _thread
        def tiny(inside=None, go_on=None):
            if inside:
                inside.release(), go_on.acquire()
                within()
        def within(): pass
        def after(): pass
        def work(inside, go_on, done):
            tiny(inside, go_on)
            for _ in range(5000): tiny()
            after(), done.release()
        locks = [[_thread.allocate_lock() for _ in range(3)] for _ in range(3)]
        for each in locks:
            [lock.acquire() for lock in each]
            _thread.start_new_thread(work, tuple(each))
            each[0].acquire()
        for _ in range(5000): tiny()
        for each in locks: each[1].release()
        for each in locks: each[2].acquire()
        while _thread._count(): pass
        """
    # Without a GIL, a muted call may wait for a lock of the interpreter's, and so get a frame.
    result = trace(python, source, env={"throttle": "100:1s", "events": "-waits"})
    assert result.rows()["tiny"]["calls"] == 103
    assert result.tree().count("work\n  tiny\n    within\n  after\n") == 3
    assert_balanced(result, "work")


def test_a_forked_child_keeps_a_function_muted(python, trace):
    source = """
        import os
        def numbers():
            while True:
                try: yield
                except KeyError: pass
        def after(): pass
        each = numbers()
        for _ in range(300): next(each)
        if os.fork(): os.wait()
        else: each.throw(KeyError), after()
        """
    result = trace(python, source, env=ENV)
    assert result.rows()["after"]["calls"] == 1
    assert_balanced(result)


def test_c_functions_are_muted_too(main_pythons, trace):
    result = trace(main_pythons, "for _ in range(5000): divmod(1, 1)", env={**ENV, "events": "c"})
    (row,) = (row for row in result.summary()["functions"] if row["name"] == "divmod")
    assert (row["calls"], row["muted"]) == (100, True)
