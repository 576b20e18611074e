"""One real run with every source on: all outputs tell the same story, under any selection."""

import collections
import csv
import io
import marshal

import pytest

from support import perfetto, pytrace
from support.traces import trace_source

PROGRAM = """
    import asyncio, gc, os, threading, time

    def tiny():
        return [0] * 100

    def spin():
        end = time.perf_counter() + 0.02
        while time.perf_counter() < end:
            for _ in range(2000):
                pass

    def blocks():
        for _ in range(3):
            yield bytearray(100_000)

    async def job(steps):
        for _ in range(steps):
            await asyncio.sleep(0.005)

    async def jobs():
        await asyncio.gather(*(asyncio.create_task(job(n), name=f"job {n}") for n in (1, 3)))

    def main():
        import colorsys
        worker = threading.Thread(target=spin, name="worker")
        worker.start()
        spin()
        worker.join()
        kept = [*blocks()], [tiny() for _ in range(5000)]
        gc.collect()
        asyncio.run(jobs())
        if not os.fork():
            spin()
            os._exit(0)
        os.wait()

    main()
"""
SETTINGS = {"events": "c,memory", "lines": "blocks,job", "throttle": "2000:1s"}
KINDS = {"python", "c", "gc", "import", "gil"}


@pytest.fixture(scope="module")
def result(one_python, tmp_path_factory):
    return trace_source(tmp_path_factory.mktemp("every"), one_python, PROGRAM, env=SETTINGS)


def added(rows, *keys, by="name"):
    sums = collections.Counter()
    for row in rows:
        sums[row[by]] += sum(row[key] for key in keys)
    return +sums


def window(result):
    """From within the threads' race to within the tasks' lives."""
    log = result.report("events", "--include=spin,job", "--thread=MainThread")["events"]
    calls = [row["time"] for row in log if row["event"] == "call"]
    return f"--from={calls[0] + 10_000_000}ns", f"--to={calls[3] + 1}ns"


@pytest.mark.parametrize(
    "selection",
    ["", "window", "--include=@app", "--exclude=@stdlib --max-depth=3", "--min-duration=1ms"],
)
def test_every_report_agrees_with_the_summary(result, selection):
    flags = window(result) if selection == "window" else selection.split()
    rows = result.summary(*flags)["functions"]
    expected = added(rows, "self_ns")
    assert expected["spin"]
    for grouping in ("thread", "process", "task"):
        assert added(result.summary("--by", grouping, *flags)["functions"], "self_ns") == expected
    assert added(result.report("tree", "-t0", *flags)["nodes"], "self_ns") == expected

    def convert(name):
        return pytrace("convert", result.dir, "-o-", "-f", name, *flags, text=False).stdout

    total = sum(expected.values())
    assert sum(int(line.split()[-1]) for line in convert("folded").splitlines()) == total
    stats = marshal.loads(convert("pstats")).values()
    assert sum(round(row[2] * 1e9) for row in stats) == total
    assert sum(row[1] for row in stats) == sum(added(rows, "calls", "resumes").values())

    memory = result.report("memory", *flags)
    for key in ("allocated_bytes", "allocations"):
        by_function, by_process = (
            sum(row[key] for row in memory[part]) for part in ("functions", "processes")
        )
        assert by_function == by_process


def test_a_window_keeps_each_task_s_name(result):
    rows = result.summary("--by=task", "--include=job", *window(result))["functions"]
    assert {row["task"] for row in rows} == {"job 1", "job 3"}


@pytest.mark.parametrize("suffix", [".json", ".pftrace"])
def test_perfetto_has_every_kind_of_slice(result, suffix, tmp_path):
    path = tmp_path / f"out{suffix}"
    pid = result.info()["processes"][0]["pid"]
    pytrace("convert", result.dir, "-o", path, "--pid", pid)
    faults, slices, counters, collected = perfetto.query(
        path,
        "select name from stats where severity in ('error', 'data_loss') and value > 0",
        "select category, count(*) from slice group by 1",
        "select name from counter_track",
        """select count(coalesce(extract_arg(arg_set_id, 'args.collected'),
                                 extract_arg(arg_set_id, 'debug.collected')))
           from slice where category = 'gc' """,
    )
    assert faults == []
    rows = result.summary("--by=process")["functions"]
    own = [row for row in rows if row["pid"] == pid]
    expected = added(own, "calls", "resumes", by="kind")
    assert set(expected) == KINDS
    assert {kind: count for kind, count in slices if kind in KINDS} == expected
    assert {"task", "tracer"} <= {kind for kind, _ in slices}
    assert collected == [[expected["gc"]]]
    for counter in ("live bytes", "resident memory", "CPU use"):
        assert any(name.startswith(counter) for (name,) in counters)


def test_every_report_marks_a_muted_function(result):
    for command in (["summary"], ["tree", "-t0"], ["diff", result.dir], ["memory"]):
        arguments = (*command, result.dir, "--include=tiny,main")
        text = pytrace(*arguments).stdout
        assert "~ tiny" in text
        assert "~ Muted" in text
        rows = csv.DictReader(io.StringIO(pytrace(*arguments, "-fcsv").stdout))
        assert [row["name"] for row in rows if row["muted"] == "true"] == ["tiny"]
    assert "tiny was muted" in pytrace("events", result.dir, "--include=tiny").stderr
    assert "muted" not in pytrace("events", result.dir, "--include=blocks").stderr
    for style in ("tau", "apex"):
        flags = ("--include=tiny", "--style", style)
        assert "tiny (muted)" in pytrace("summary", result.dir, *flags).stdout
