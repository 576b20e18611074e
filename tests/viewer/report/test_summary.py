"""`summary`: its orders, groups, marks and styles. tests/viewer/replay checks the figures."""

import csv
import io
import re

import pytest

from support import pytrace, sample_traces
from support.synthetic import Image, text_words
from support.synthetic_calls import Call, figures, record, report

TASK_CREATED, TASK_RUNS, TASK_ENDED, TASK_NAME = range(10, 14)


def lines_of(*args):
    return [" ".join(line.split()) for line in pytrace("summary", *args).stdout.splitlines()]


def test_the_table(tmp_path):
    assert lines_of(sample_traces.write(tmp_path, sample_traces.SMALL), "--top", "2") == [
        "self% self total calls min mean max p50 p99 function where",
        "40.5% 405 ns 405 ns 3 5 ns 135 ns 300 ns 101 ns 300 ns parse app.py:1",
        "29.5% 295 ns 600 ns 1 600 ns 600 ns 600 ns 600 ns 600 ns work app.py:1",
        "",
        "1.00 us of self time in 4 rows (2 shown; --top 0 shows all). The run took 1.00 us.",
        "Self time includes C calls and blocking; PYTRACE_EVENTS=c records them apart.",
        'This trace lacks the source "waits", so it can\'t tell working from waiting.',
    ]


@pytest.mark.parametrize(
    "key", ["self_ns", "total_ns", "calls", "subcalls", "min_ns", "mean_ns", "max_ns", "p99_ns"]
)
def test_the_top_rows_are_the_first_in_each_order(tmp_path, key):
    flags = (sample_traces.job(tmp_path), "--by", "thread", "--sort", key)
    rows = sample_traces.rows(*flags)
    assert [row[key] for row in rows] == sorted((row[key] for row in rows), reverse=True)
    assert sample_traces.rows(*flags, "--top", "5") == rows[:5]


def test_csv_has_the_rows_of_json(tmp_path):
    def cell(value):
        return "" if value is None else str(value).lower()

    flags = (sample_traces.job(tmp_path), "--by", "process")
    table = csv.DictReader(io.StringIO(pytrace("summary", *flags, "-f", "csv").stdout))
    assert list(table) == [
        {k: cell(v) for k, v in row.items()} for row in sample_traces.rows(*flags)
    ]


def test_by_rank_gives_the_spread(tmp_path):
    for rank, length in enumerate((100, 700, 400)):
        extra = (Call("rare", 0, 30),) if rank == 2 else ()
        sample_traces.write(tmp_path, [Call("work", 0, length, extra)], pid=100 + rank, rank=rank)
    sample_traces.write(tmp_path, [Call("work", 0, 5000)], pid=99)  # the launcher, which is no rank
    keys = ("ranks_min_ns", "ranks_mean_ns", "ranks_max_ns", "slowest_rank", "imbalance")
    rows = {(row["name"], row["rank"]): row for row in sample_traces.rows(tmp_path, "--by", "rank")}
    assert [rows["work", rank]["self_ns"] for rank in (0, 1, 2, None)] == [100, 700, 370, 5000]
    assert [rows["work", 0][key] for key in keys] == pytest.approx([100, 390, 700, 1, 0.7949], 1e-3)
    assert [rows["rare", 2][key] for key in keys] == [0, 10, 30, 2, 2]
    assert rows["work", 0]["total_ranks_mean_ns"] == 400
    assert "100 ns 390 ns 700 ns 1 79.5% work app.py:1" in lines_of(tmp_path, "--by", "rank")
    by_total = lines_of(tmp_path, "--by", "rank", "--sort", "total")
    assert "100 ns 400 ns 700 ns 1 75.0% work app.py:1" in by_total


@pytest.mark.parametrize(("by", "words"), [("rank", "--by process"), ("task", "no asyncio task")])
def test_a_grouping_with_no_groups_says_so(tmp_path, by, words):
    assert (
        words
        in pytrace("summary", sample_traces.write(tmp_path, sample_traces.SMALL), "--by", by).stderr
    )


def run_task(thread, task, start, end, symbol, resumed=False):
    thread.extended(start, TASK_RUNS, [task])
    (thread.resume if resumed else thread.call)(start, symbol).exit(end, symbol)
    thread.extended(end, TASK_RUNS, [0])


def test_by_task(tmp_path):
    image = Image()
    loop, serve = image.symbol("loop"), image.symbol("serve")
    thread = image.thread().call(0, loop)
    thread.extended(1, TASK_CREATED, [1]).extended(1, TASK_CREATED, [2])
    thread.extended(1, TASK_NAME, [1, *text_words("client one")])
    run_task(thread, 1, 10, 30, serve)
    run_task(thread, 2, 30, 35, serve)
    run_task(thread, 1, 50, 90, serve, resumed=True)
    thread.extended(90, TASK_ENDED, [1]).exit(100, loop)
    image.write(tmp_path)

    def by_task(*flags):
        rows = sample_traces.rows(tmp_path, "--by", "task", *flags)
        return [(r["task"], r["name"], r["calls"], r["resumes"], r["self_ns"]) for r in rows]

    assert by_task() == [
        ("client one", "serve", 1, 1, 60),
        (None, "loop", 1, 0, 35),
        ("task-2", "serve", 1, 0, 5),
    ]
    in_mid_step = [("client one", "serve", 0, 0, 30), (None, "loop", 0, 0, 10)]
    assert by_task("--from", "60ns") == by_task("--from=60ns", "--min-duration=5ns") == in_mid_step
    assert by_task("--from", "60ns", "--exclude", "loop") == in_mid_step[:1]


def test_many_live_tasks_are_each_counted_once(tmp_path):
    image, tasks = Image(), range(1, 25_001)
    serve, thread = image.symbol("serve"), image.thread()
    for task in tasks:
        thread.extended(0, TASK_CREATED, [task])
    for task in tasks:
        run_task(thread, task, 10 * task, 10 * task + 3, serve)
    image.write(tmp_path)
    table = csv.DictReader(io.StringIO(pytrace("summary", tmp_path, "--by=task", "-fcsv").stdout))
    assert sorted((int(row["task_id"]), row["self_ns"]) for row in table) == [
        (t, "3") for t in tasks
    ]


def test_rows_that_are_mostly_tracing_are_flagged(tmp_path):
    tiny = tuple(Call("tiny", 100 * n, 100 * n + 30) for n in range(10))
    calls = [Call("busy", 0, 10_000, tiny)]
    sample_traces.write(tmp_path / "known", calls, settings={"event_cost_ns": "20.5"})
    assert figures("overhead_ns mostly_overhead", tmp_path / "known") == {
        "tiny": (205, True),
        "busy": (225, False),
    }
    text = pytrace("summary", tmp_path / "known").stdout
    assert re.findall(r"\* (\w+)", text) == ["tiny", "Its"]
    assert report("info", tmp_path / "known")["event_cost_ns"] == 20.5
    sample_traces.write(tmp_path / "unknown", calls)
    assert figures("overhead_ns mostly_overhead", tmp_path / "unknown")["tiny"] == (None, None)


def test_each_thread_s_share_of_gil_waits(tmp_path):
    image = Image()
    spin, wait = image.symbol("spin"), image.symbol("GIL wait", kind="gil")
    thread = image.thread("waiter").call(0, spin)
    for start in (100, 300, 500):
        thread.call(start, wait).exit(start + 100, wait)
    thread.exit(1000, spin)
    image.write(tmp_path)
    (times,) = report("summary", tmp_path)["threads"]
    assert (times["gil_ns"], times["gil_share"]) == (300, 0.3)
    assert "30.0% 300 ns 1.00 us 100 100 waiter" in lines_of(tmp_path)
    assert "1 thread waited for the GIL:" in lines_of(tmp_path)
    heading = "1 thread waited for the GIL. GIL% is of the selected calls' time only:"
    assert heading in lines_of(tmp_path, "--include", "GIL wait")


def test_tau_s_table(tmp_path):
    ms = 10**6
    calls = [
        Call("main", 0, 61_500 * ms, (Call("f", 0, 1500 * ms), Call("f", 2000 * ms, 2500 * ms)))
    ]
    sample_traces.write(tmp_path, calls, rank=4)
    lines = lines_of(tmp_path, "--style", "tau")
    assert lines[0] == "NODE 4;CONTEXT 0;THREAD 0:"
    assert lines[2] == "%Time Exclusive Inclusive #Call #Subrs Inclusive Name"
    assert lines[5:] == [
        "100.0 0 1:01.500 1 1 61500000 .TAU application",
        "100.0 59,500 1:01.500 1 2 61500000 main [{/app/app.py} {1}]",
        "3.3 2,000 2,000 2 0 1000000 f [{/app/app.py} {1}]",
    ]


def test_apex_s_table(tmp_path):
    image = Image()
    record(image, [Call("f", 0, 10**9), Call("f", 10**9, 3 * 10**9)])
    record(image, [Call("g", 0, 250_000)])
    image.write(tmp_path)
    assert [line for line in lines_of(tmp_path, "--style", "apex")[1:] if line.strip("-")] == [
        "Elapsed time: 3.000000 seconds",
        "Total processes detected: 1",
        "Worker Threads observed: 2",
        "CPU Timers : #calls| mean | total",
        "APEX MAIN : 1 3.000000 3.000000",
        "f [{/app/app.py} {1,0}] : 2 1.500000 3.000000",
        "g [{/app/app.py} {1,0}] : 1 0.000250 0.000250",
        "Total timers : 3",
    ]


@pytest.mark.parametrize("flags", [("--by", "rank"), ("--format", "json")])
def test_a_style_refuses_what_it_can_t_show(flags):
    assert f"leave out {flags[0]}" in pytrace("summary", "--style=tau", *flags, status=2).stderr


def test_apex_s_main_timer_is_the_window(tmp_path):
    directory = sample_traces.write(tmp_path, [Call("main", 0, 9_000_000)])
    text = pytrace("summary", directory, "--style=apex", "--from=1ms", "--to=3ms").stdout
    assert "APEX MAIN :      1 0.002000 0.002000" in text
