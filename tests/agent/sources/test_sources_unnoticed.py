"""The sources' own callbacks must not change what the program does."""

import pytest

from support import run
from support.decoded import notes


def assert_as_untraced(python, result, *flags):
    untraced = run(python.path, *flags, result.dir.parent / "app.py")
    assert (result.stdout, result.stderr) == (untraced.stdout, untraced.stderr)


def test_collections_at_the_recursion_limit(python, trace):
    source = """
        import gc
        gc.set_threshold(1)
        kept = []
        def dive():
            kept.append([[], [], []])
            dive()
        def collect():
            try: collect()
            except RecursionError: gc.collect(0)
        try: dive()
        except RecursionError: print("too deep")
        collect()
        """
    assert_as_untraced(python, trace(python, source))


def test_a_fork_at_the_recursion_limit(python, trace):
    source = """
        import os
        def near(depth):
            return near(depth - 1) if depth else os.fork()
        def room():
            try: return room() + 1
            except RecursionError: return 0
        most = room()
        for depth in range(most - 4, most + 1):
            try: print(os.wait()[1] if near(depth) else os._exit(0))
            except RecursionError: print("too deep")
        """
    # Without site, which may import modules that have fork handlers of their own.
    assert_as_untraced(python, trace(python, source, flags=["-S"]), "-S")


@pytest.mark.full
def test_a_greenlet_switch_at_the_recursion_limit(main_pythons, trace):
    source = """
        import greenlet
        main = greenlet.getcurrent()
        def dive(depth):
            try:
                main.switch()
                dive(depth + 1)
            except RecursionError: print(depth)
        diver = greenlet.greenlet(lambda: dive(0))
        while not diver.dead: diver.switch()
        """
    python = main_pythons.with_packages("greenlet")
    result = trace(python, source)
    assert_as_untraced(python, result)
    assert notes(result) == []


@pytest.mark.full
def test_a_green_thread_does_not_rename_its_host(main_pythons, trace):
    source = """
        from gevent import monkey
        monkey.patch_all()
        import threading
        thread = threading.Thread(target=int, name="green")
        thread.start(), thread.join()
        """
    (process,) = trace(main_pythons.with_packages("gevent"), source).info()["processes"]
    assert [thread["name"] for thread in process["threads"]] == ["MainThread"]


def test_the_decorator_takes_line_profilers_keywords(main_pythons, trace):
    source = """
        def work():
            return 1
        profile.add_function(func=work)
        profile.enable(output_prefix="unused")
        work()
        profile.print_stats(output_unit=1e-3)
        profile.dump_stats("unused.lprof")
        """
    (function,) = trace(main_pythons, source, env={"lines": "@profile"}).report("lines")[
        "functions"
    ]
    assert function["name"] == "work"


@pytest.mark.pythons(max=(3, 11))
def test_an_audit_hook_that_refuses_is_asked_once(python, trace):
    source = """
        import sys
        def refuse(event, arguments):
            if event == "sys.settrace": raise PermissionError
        def work(): pass
        sys.addaudithook(refuse)
        for _ in range(50): work()
        """
    result = trace(python, source, env={"lines": "work"})
    assert result.stderr.count("Exception ignored") == 1
    assert notes(result) == ["lines are missing: an audit hook of the program refused sys.settrace"]
    assert result.rows()["work"]["calls"] == 50


@pytest.mark.full
def test_no_finalizer_runs_unseen_in_a_switch(main_pythons, trace):
    source = """
        import gc, greenlet
        class Cycle:
            def __init__(self): self.me = self
            def __del__(self): pass
        main = greenlet.getcurrent()
        def dive(depth): return dive(depth - 1) if depth else main.switch()
        def work():
            while True: Cycle() and dive(30)
        other = greenlet.greenlet(work)
        gc.collect(), gc.set_threshold(20)
        for _ in range(500): other.switch()
        gc.collect()
        print(gc.isenabled())
        """
    result = trace(main_pythons.with_packages("greenlet"), source)
    assert result.stdout == "True\n"
    rows = result.summary("--include", "@app")["functions"]
    assert [row["calls"] for row in rows if row["name"] == "Cycle.__del__"] == [500]
