"""pstats files, read by the standard library, gprof2dot and snakeviz, and set beside cProfile's."""

import io
import pstats

import pytest

from support import pytrace, run, sample_traces
from support.synthetic import Image


def convert(directory, *flags):
    path = directory.parent / "out.pstats"
    pytrace("convert", directory, "-o", path, *flags)
    return path


def load(path):
    return pstats.Stats(str(path), stream=io.StringIO())


def test_the_figures_equal_the_summary(one_python, trace):
    directory = trace(one_python, sample_traces.PROGRAM).dir
    found = {
        key: (calls, round(own * 1e9), round(total * 1e9))
        for key, (_, calls, own, total, _) in load(convert(directory)).stats.items()
    }
    assert found == {
        (row["file"] or "~", row["line"], row["name"]): (
            sample_traces.stretches(row),
            row["self_ns"],
            row["total_ns"],
        )
        for row in sample_traces.rows(directory)
    }


def test_counts_and_callers_equal_cprofile_s(python, trace):
    def counts(path):
        """By line, since cProfile's names are not qualified. What built-ins run is left out:
        from 3.14 on, cProfile has those as callers even with builtins=False."""
        return {
            line: (primitive, calls, {key[1]: edge[:2] for key, edge in callers.items()})
            for (file, line, name), (primitive, calls, _, _, callers) in load(path).stats.items()
            if file.endswith("app.py") and name not in ("<module>", "Job")
        }

    source = sample_traces.PROGRAM.partition("        worker =")[0]
    directory = trace(python, source).dir
    oracle = directory.parent / "oracle.pstats"
    script = (
        "import cProfile, runpy\n"
        "profile = cProfile.Profile(builtins=False)\n"
        "profile.runcall(runpy.run_path, 'app.py', run_name='__main__')\n"
        f"profile.dump_stats({str(oracle)!r})"
    )
    run(python.path, "-c", script, cwd=directory.parent)
    assert len(counts(oracle)) == 7
    assert counts(convert(directory)) == counts(oracle)


def test_each_caller_has_its_own_times(tmp_path):
    stats = load(convert(sample_traces.write(tmp_path / "t", sample_traces.SMALL))).stats
    assert stats["/app/app.py", 1, "main"] == (1, 1, 200e-9, 1000e-9, {})
    assert stats["/app/app.py", 1, "parse"][4] == {
        ("/app/app.py", 1, "load"): (1, 1, 100e-9, 100e-9),
        ("/app/app.py", 1, "work"): (2, 2, 305e-9, 305e-9),
    }


def test_functions_with_one_key_are_added_up(tmp_path):
    image = Image()
    first, second = image.symbol("f"), image.symbol("f", module="__mp_main__")
    thread = image.thread().call(0, first)
    for start in range(40_000):
        thread.call(start, second).exit(start + 1, second)
    thread.exit(50_000, first)
    image.write(tmp_path / "t")
    (figures,) = load(convert(tmp_path / "t")).stats.values()
    assert figures[:4] == (1, 40_001, 50e-6, 50e-6)


def test_names_stay_text(tmp_path):
    stats = load(convert(sample_traces.hostile(tmp_path / "t")))
    stats.sort_stats("name").print_stats().print_callers()
    assert len(stats.stats) == len(sample_traces.HOSTILE_NAMES)
    assert r"new\nline\x1b[31m" in stats.stream.getvalue()


@pytest.mark.full
def test_gprof2dot_and_snakeviz_read_it(one_python, tmp_path):
    path = convert(sample_traces.write(tmp_path / "t", sample_traces.SMALL))
    tools = one_python.with_packages("gprof2dot", "snakeviz").path
    dot = run(tools, "-m", "gprof2dot", "-f", "pstats", path).stdout
    assert r"app:1:parse\n40.50%\n(40.50%)\n3" in dot
    assert dot.count("->") == 4
    script = (
        "import pstats, sys, snakeviz.stats\n"
        "tree = snakeviz.stats.json_stats(pstats.Stats(sys.argv[1]))\n"
        "print(*sorted(tree['/app/app.py:1(main)']['children']))"
    )
    assert run(tools, "-c", script, path).stdout == "/app/app.py:1(load) /app/app.py:1(work)\n"
