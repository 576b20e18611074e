"""span(), instant() and counter()."""

import sys

import support
from support.api_programs import ENV, marks, run_app, tree


def test_marks_keep_their_values_and_nest_with_calls(python, tmp_path):
    source = """
        import pytrace
        class Bad:
            def __str__(self): raise RuntimeError
        def inner(): pytrace.instant("tick", at=2.5, name="x")
        def outer():
            with pytrace.span('lo"ad\\n', rows=-3, big=2**70, text="é", none=None, bad=Bad()):
                with pytrace.span(name="part"):
                    inner()
            pytrace.counter("queue", 7, unit="bytes")
            pytrace.counter("load", 0.25)
        assert pytrace.recording()
        outer()
    """
    trace = run_app(python, tmp_path, source, preload={})
    assert "outer/part/inner" in tree(trace, "outer", "part", "inner")
    values = {"rows": -3, "big": str(2**70), "text": "é", "none": "None", "bad": "<str() failed>"}
    assert marks(trace, "X", "i") == [
        ('lo"ad\n', values),
        ("part", {}),
        ("tick", {"at": 2.5, "name": "x"}),
    ]
    counters = {name: [*args.values()] for name, args in marks(trace, "C")}
    assert (counters["queue"], counters["load"]) == ([7], [0.25])


DECORATED = """
    import asyncio, inspect, pytrace
    from checks import raises, same

    @pytrace.span("F")
    def function(a, *, b):
        "text"
        return a + b
    @pytrace.span("G")
    def generator():
        try:
            got = yield 1
            yield got
        except KeyError:
            yield "caught"
        return "done"
    @pytrace.span("C")
    async def waiter():
        await asyncio.sleep(0)
        return 5
    @pytrace.span("A")
    async def stream():
        yield await waiter()
    class Job:
        @pytrace.span
        @classmethod
        def bare(cls): raise KeyError(cls.__name__)
    async def consume(): return [item async for item in stream()]

    same((function(1, b=2), function.__name__, function.__doc__), (3, "function", "text"))
    assert inspect.isgeneratorfunction(generator) and inspect.iscoroutinefunction(waiter)
    assert inspect.isasyncgenfunction(stream)
    steps = generator()
    same([next(steps), steps.send(2), steps.throw(KeyError())], [1, 2, "caught"])
    with raises(StopIteration, "done"): next(steps)
    same(asyncio.run(consume()), [5])
    with raises(KeyError, "Job"): Job.bare()
"""


def test_decorators_are_open_only_while_the_function_runs(python, tmp_path):
    trace = run_app(python, tmp_path, DECORATED, preload={})
    assert tree(trace, "F", "G", "C", "A", "function", "generator", "waiter") == {
        **dict.fromkeys(["F", "F/function"], (1, 0)),
        **dict.fromkeys(["G", "G/generator"], (1, 3)),
        "A": (1, 2),
        **dict.fromkeys(["A/C", "A/C/waiter"], (1, 1)),
    }
    assert "Job.bare" in dict(marks(trace, "X"))


def test_with_nothing_recording_they_do_nothing(python, tmp_path):
    source = """
    class Costly:
        def __str__(self): raise SystemExit("an argument was formatted")
    with pytrace.span("s", value=Costly()): pytrace.instant("i", value=Costly())
    pytrace.counter("c", 1)
    assert not pytrace.recording() and "libpytrace.so" in open("/proc/self/maps").read()
    """
    run_app(python, tmp_path, DECORATED + source)
    assert not list(tmp_path.rglob("*pytrace*"))


def test_without_the_library_only_recording_fails(one_python, tmp_path):
    source = """
    with pytrace.span("s", value=1): pytrace.instant("i"), pytrace.counter("c", 1)
    assert not pytrace.recording()
    with raises(pytrace.Error, "libpytrace.so was not found"): pytrace.start()
    with raises(pytrace.Error, "pytrace program is neither"): pytrace.load(".").summary()
    """
    run_app(one_python, tmp_path, DECORATED + source, env={"PATH": tmp_path})


def test_a_span_around_a_suspension_follows_its_frame(python, tmp_path):
    source = """
        import asyncio, contextlib, pytrace
        def work(): pass
        def between(): pass
        async def task(name):
            with pytrace.span(name):
                for _ in range(2):
                    await asyncio.sleep(0)
                    work()
        async def both(): await asyncio.gather(task("a"), task("b"))
        asyncio.run(both())

        def items():
            with pytrace.span("g"):
                yield
                work()
        for _ in items(): between()

        @contextlib.contextmanager
        def helper():
            with pytrace.span("h"): yield
        with helper(): work()
    """
    trace = run_app(python, tmp_path, source, preload={})
    assert tree(trace, "a", "b", "g", "h", "work", "between") == {
        **dict.fromkeys("ab", (1, 2)),
        **dict.fromkeys(["a/work", "b/work"], (2, 0)),
        "g": (1, 1),
        **dict.fromkeys(["g/work", "between", "h", "h/work"], (1, 0)),
    }


def test_threads_share_a_span_and_may_end_spans_out_of_order(python, tmp_path):
    source = """
        import pytrace, threading
        shared = pytrace.span("shared")
        def work(): pass
        def loop():
            for _ in range(5000):
                with shared: work()
        threads = [threading.Thread(target=loop) for _ in range(3)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        first, second = pytrace.span("first").__enter__(), pytrace.span("second").__enter__()
        first.__exit__(None, None, None)
        work()
        for span in second, second, first: span.__exit__(None, None, None)
        work()
    """
    trace = run_app(python, tmp_path, source, preload={})
    assert tree(trace, "shared", "first", "second", "work") == {
        **dict.fromkeys(["shared", "shared/work"], (15000, 0)),
        **dict.fromkeys(["first", "first/second", "second/work", "work"], (1, 0)),
        "second": (0, 0),
    }


def test_wrong_arguments_raise_even_with_nothing_recording(main_pythons, tmp_path):
    source = """
        import pytrace
        from checks import raises
        with raises(TypeError, "takes a name"): pytrace.span()
        with raises(TypeError, "only keyword arguments"): pytrace.span("a", "b")
        with raises(TypeError, "a str as its name, not 3"): pytrace.instant(3)
        with raises(TypeError, "must be real number"): pytrace.counter("c", "many")
        with raises(TypeError, "a name, a value"): pytrace.counter("c")
        with raises(TypeError, "decorates a function"): pytrace.span("s")(int)
        with raises(TypeError, "call pytrace.span"): pytrace.Span()
        with raises(AttributeError, "no attribute 'spam'"): pytrace.spam
    """
    run_app(main_pythons, tmp_path, source)


def test_the_package_imports_only_the_standard_library():
    source = """if True:
        import sys, pytrace
        assert not {"typing", "json", "subprocess"} & {*sys.modules}
        from pytrace import *
        print(*{name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names)
    """
    imported = support.run(sys.executable, "-S", "-c", source, env=ENV).stdout.split()
    assert sorted(imported) == ["__main__", "pytrace"]
