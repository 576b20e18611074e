"""LineProfiler and @profile beside the real line_profiler, and EventProfiler."""

import re

import pytest

import support
from support.api_programs import run_app

# Only the import differs between the two runs.
SCRIPT = """
    import asyncio, functools, importlib, sys, warnings
    LineProfiler = importlib.import_module(sys.argv[1]).LineProfiler

    def helper(n):
        if n % 2:
            return n

        return -n
    def never():
        pass
    class Job:
        def run(self):
            try:
                raise KeyError
            except KeyError:
                return 1
        @staticmethod
        def static(a):
            return a

    profiler = LineProfiler(helper, never)
    profiler.add_function(Job().run.__func__)
    profiler.add_callable(functools.partial(Job.static, 1))
    with warnings.catch_warnings(record=True) as caught:
        profiler.add_function(len)
    print(*(warning.message for warning in caught))

    @profiler
    def decorated(count):
        total = 0
        for n in range(count):
            total += helper(n)
        return total
    @profiler
    def generator():
        for n in range(3):
            yield n
    @profiler
    async def coroutine():
        await asyncio.sleep(0)
        return 4

    helper(0)
    print([decorated(n) for n in range(50)], asyncio.run(coroutine()))
    for n in generator():
        helper(n)
    with profiler:
        with profiler:
            Job().run()
        print(profiler.enable_count, Job.static(2))
    Job().run()
    profiler.enable()
    helper(1)
    profiler.disable()
    profiler.runcall(helper, n=2)
    profiler.run("helper(3)").print_stats()
    profiler.print_stats(stripzeros=True, output_unit=1e-3, details=False, summarize=True)
    profiler.dump_stats(sys.argv[1] + ".lprof")
    stats = profiler.get_stats()
    for key, rows in sorted(stats.timings.items()):
        print(stats.unit, key, [row[:2] for row in rows])
"""


def without_times(report):
    return re.sub(r" +\d+\.\d+(e-\d+)?| \de-\d+| 0 s$", " T", report, flags=re.M)


@pytest.fixture
def with_peers(main_pythons):
    return main_pythons.with_packages("pandas", "line-profiler")


@pytest.mark.parametrize("preload", [None, {}], ids=["alone", "preloaded"])
def test_the_same_script_prints_the_same(with_peers, tmp_path, preload):
    real = run_app(with_peers, tmp_path, SCRIPT, "line_profiler").stdout
    ours = run_app(with_peers, tmp_path, SCRIPT, "pytrace", preload=preload).stdout
    assert without_times(ours) == without_times(real)
    assert not list((tmp_path / "tmp").iterdir())

    source = """
        import line_profiler, pytrace
        for file in "pytrace.lprof", "line_profiler.lprof":
            real, ours = line_profiler.load_stats(file), pytrace.load_stats(file)
            assert real.timings and (real.timings, real.unit) == (ours.timings, ours.unit)
    """
    run_app(with_peers, tmp_path, source)


@pytest.mark.parametrize(
    "preload",
    [None, {}, {"start": "paused"}, {"lines": "f"}],
    ids=["alone", "preloaded", "paused", "timed anyway"],
)
def test_each_profiler_counts_only_while_it_is_enabled(python, tmp_path, preload):
    source = """
        import pytrace, threading, time
        from checks import hits, same
        def f():
            return 1
        def slow():
            f()
            time.sleep(0.02)
        a, b = pytrace.LineProfiler(f), pytrace.LineProfiler(f)
        with a: f()
        f()
        with b: f(), f()
        with a:
            with b: f()
            f()
            same(hits(a), {"f": {1: 3}})
            thread = threading.Thread(target=f)
            thread.start(), thread.join()
            a.add_function(slow)
            slow()
        same((hits(a), hits(b)), ({"f": {1: 5}, "slow": {1: 1, 2: 1}}, {"f": {1: 3}}))
        stats = a.get_stats()
        assert max(ns for rows in stats.timings.values() for _, _, ns in rows) * stats.unit > 0.019
    """
    run_app(python, tmp_path, source, preload=preload)


def test_profilers_and_traces_take_turns(main_pythons, tmp_path):
    source = """
        import atexit, os, pytrace
        from checks import calls, hits, same, warns
        atexit.register(lambda: print(*hits(profiler).values()))
        profiler = pytrace.LineProfiler()
        @profiler
        class Job:
            @property
            def size(self):
                return 1
        def other(): pass
        for _ in range(2000): Job().size
        with pytrace.trace("t") as trace: other(), Job().size
        same(sorted(calls(trace).values()), [1, 1])
        with profiler, warns("a profiler is recording"), pytrace.trace(): Job().size
        for context in profiler, memoryview(b""):
            with context:
                if not os.fork():
                    Job().size
                    same([*hits(profiler).values()], [{2: 1}])
                    Job().size
                    os._exit(0)
            same(os.wait()[1], 0)
        same([*hits(profiler).values()], [{2: 2002}])
        assert not pytrace.recording()
        Job().size
    """
    assert run_app(main_pythons, tmp_path, source).stdout == "{2: 2003}\n"
    assert not list((tmp_path / "tmp").iterdir())


PROFILED = """
    import importlib, sys
    profile = importlib.import_module(sys.argv[1]).profile
    @profile
    def f():
        for _ in range(3):
            pass
    f(), f()
"""


def test_the_profile_decorator_writes_the_same_files(with_peers, tmp_path):
    texts = []
    for module in ("line_profiler", "pytrace"):
        run_app(with_peers, tmp_path, PROFILED, module)
        assert not list(tmp_path.glob("profile_output*"))
        done = run_app(with_peers, tmp_path, PROFILED, module, env={"LINE_PROFILE": "1"})
        assert "app.py:4 - f" in done.stdout
        shown = support.run(
            with_peers.path, "-m", "line_profiler", tmp_path / "profile_output.lprof"
        )
        files = sorted(tmp_path.glob("profile_output*"))
        names = [re.sub(r"\d", "0", file.name) for file in files]
        texts.append((names, without_times(shown.stdout), without_times(files[1].read_text())))
        for file in files:
            file.unlink()
    assert texts[0] == texts[1]


def test_the_profile_decorator_times_lines_in_any_trace(main_pythons, tmp_path):
    trace = run_app(main_pythons, tmp_path, PROFILED, "pytrace", preload={})
    (function,) = trace.report("lines")["functions"]
    assert [line["hits"] for line in function["lines"]] == [0, 0, 8, 6]
    source = """
    import pytrace
    with pytrace.trace("t") as trace: f()
    assert [row["hits"] for row in trace.lines()] == [0, 0, 4, 3]
    """
    run_app(main_pythons, tmp_path, PROFILED + source, "pytrace")


def test_event_profiler_agrees_with_setprofile(with_peers, tmp_path):
    source = """
        import math, os, sys
        from checks import raises, same
        from pytrace import EventProfiler, UsageError
        def inner():
            try: math.sqrt(-1)
            except ValueError: return bytes(300_000)
        def outer():
            return sorted([2, 1], key=lambda item: len(inner()))

        expected = []
        def oracle(frame, event, arg):
            expected.append((event, arg.__name__ if event[1] == "_" else frame.f_code.co_name))
        sys.setprofile(oracle), outer(), sys.setprofile(None)

        profiler = EventProfiler(size=10, impl="c")
        with raises(UsageError, "not started"): profiler.stop()
        profiler.start()
        outer()
        profiler.stop()
        frame = profiler.retrieve_results(clean_file_name=os.path.basename)
        columns = "time,value1,value2,event,name,mod,lineno,from_name,from_mod,from_line"
        same(",".join(frame.columns), columns)
        assert frame.time.is_monotonic_increasing and frame.time[0] >= 0
        steps = frame[frame.event.str.contains("call$|return|exception")]
        same([(r.event, r.name.rpartition(".")[2]) for r in steps.itertuples()], expected[:-1])
        row = steps[steps.name.str.endswith("sqrt")].iloc[0]
        same([row["mod"], *row.iloc[-3:]], ["math", "inner", "app.py", 5])
        big = frame[frame.value2.abs() >= 300_000]
        same(list(big.event), ["calloc", "free"] * 2)
        same((big.name.iloc[0], big.value2.sum()), ("inner", 0))
        same(big.value1.iloc[0], big.value1.iloc[1])
        with profiler, raises(UsageError, "started already"): profiler.start()
        assert len(profiler.records()) > len(frame)
    """
    run_app(with_peers, tmp_path, source)


def test_event_profiler_says_what_a_recording_lacks(one_python, tmp_path):
    source = """
        import pytrace
        from checks import same, warns
        def f(): pass
        with pytrace.EventProfiler() as profiler: f()
        with warns("without c and memory events"): rows = profiler.records()
        same([(row["event"], row["name"]) for row in rows], [("call", "f"), ("return", "f")])
    """
    run_app(one_python, tmp_path, source, preload={})
