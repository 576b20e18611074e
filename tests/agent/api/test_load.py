"""pytrace.load(), `python -m pytrace` and measure_time()."""

import json

import pytest

import support
from support.api_programs import ENV, run_app

PROGRAM = """
def leaf(): return bytearray(100_000)
def work():
    kept = []
    for _ in range(3):
        kept.append(leaf())
work()
"""


def test_reports_are_the_program_s_own(one_python, trace, tmp_path):
    traced = trace(one_python, PROGRAM, env={"events": "memory", "lines": "work"})
    source = """
        import json, pathlib, pytrace, sys
        from checks import same
        trace = pytrace.load(pathlib.Path(sys.argv[1]), include=["work", "leaf"])
        reports = [trace.summary(sort="calls"), trace.events(), trace.memory(), trace.lines()]
        for records in reports:
            frame = records.to_pandas()
            same((len(frame), list(frame.columns)), (len(records), list(records[0])))
            same((frame.attrs["truncated"], records.details["lost_events"]), (False, 0))
        same([row["name"] for row in trace.summary(max_depth=1, from_="0s")], ["work"])
        assert "leaf" in trace.text("tree", threshold=0)
        trace.convert("out.json")
        print(json.dumps([*reports, trace.info()]))
    """
    python = one_python.with_packages("pandas", "line-profiler")
    summary, events, memory, lines, info = json.loads(
        run_app(python, tmp_path, source, traced.dir).stdout
    )
    chosen = ("--include", "work,leaf")
    assert summary == traced.summary(*chosen, "--sort", "calls")["functions"]
    assert events == traced.report("events", *chosen)["events"]
    assert memory == traced.report("memory", *chosen)["functions"]
    assert info == traced.info()
    assert [(r["name"], r["first_line"], r["line"], r["hits"]) for r in lines] == [
        ("work", 3, line, hits) for line, hits in [(3, 0), (4, 1), (5, 4), (6, 3)]
    ]
    assert json.loads((tmp_path / "out.json").read_text())["traceEvents"] == traced.events(*chosen)


def test_mistakes_raise_and_damage_warns(one_python, trace, tmp_path):
    traced = trace(one_python, "def f(): pass\nfor _ in range(200_000): f()")
    source = """
        import glob, pytrace, sys
        from checks import raises, warns
        with raises(pytrace.TraceError, "nowhere: No such file"): pytrace.load("nowhere")
        with raises(pytrace.TraceError, "tmp"): pytrace.load("tmp").summary()
        trace = pytrace.load(sys.argv[1])
        with raises(pytrace.UsageError, "--sort"): trace.summary(sort="colour")
        with raises(ValueError, "--max-dept"): trace.summary(max_depht=1)
        sys.modules["pandas"] = None
        with raises(pytrace.Error, "needs pandas"): trace.summary().to_pandas()
        with open(*glob.glob(sys.argv[1] + "/*.pytrace"), "r+b") as file:
            file.seek(file.seek(0, 2) // 2)
            file.write(b"damage" * 4)
        with warns("damage"): assert trace.summary().details["truncated"]
    """
    run_app(one_python, tmp_path, source, traced.dir)


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"], ["-c", "import app"]], ids=str)
def test_running_the_module_traces_a_program(one_python, tmp_path, program):
    ending = "import sys; print(sys.argv[1:], sys.flags.optimize); sys.exit(7)"
    (tmp_path / "app.py").write_text(PROGRAM + ending)
    module = (one_python.path, "-O", "-m", "pytrace")
    options = {"cwd": tmp_path, "env": ENV}
    done = support.run(*module, "--quiet", "-o", "t", *program, "-o", "x", status=7, **options)
    assert (done.stdout, done.stderr) == ("['-o', 'x'] 1\n", "")
    assert support.Trace(tmp_path / "t").rows()["leaf"]["calls"] == 3
    assert "leaf" in support.run(*module, "summary", "t", "--include", "@app", **options).stdout
    assert "usage:" in support.run(*module, status=2, **options).stderr


def test_measure_time(one_python, tmp_path):
    source = """
        import statistics, timeit
        from checks import raises, same
        from pytrace import UsageError, measure_time

        # On this clock, run number n takes n seconds.
        now, runs = 0, []
        def step():
            global now
            runs.append(len(runs) + 1)
            now += runs[-1]
        Timer = timeit.Timer
        timeit.Timer = lambda stmt, globals: Timer(stmt, timer=lambda: now, globals=globals)

        result = measure_time(step, repeat=3, number=2)
        assert abs(result.pop("deviation") - statistics.pstdev([3, 7, 11])) < 1e-9
        assert result.pop("context_size") > 0
        same(result, dict(average=7, min_exec=3, max_exec=11, repeat=3, number=2, ttime=21))
        runs.clear()
        result = measure_time("go()", {"go": step, "values": "abcd"}, 3, 2, div_by_number=True)
        same([result[key] for key in ("average", "min_exec", "size")], [3.5, 1.5, 4])
        runs.clear()
        result = measure_time(step, max_time=100, div_by_number=True)
        same((result["number"], result["ttime"]), (len(runs), sum(runs)))
        assert 100 <= sum(runs) < 200
        with raises(UsageError, "needs div_by_number"): measure_time(step, max_time=1)
        with raises(UsageError, "at least 1"): measure_time(step, repeat=0)
        with raises(TypeError, "callable or a str"): measure_time(3)
    """
    run_app(one_python, tmp_path, source)
