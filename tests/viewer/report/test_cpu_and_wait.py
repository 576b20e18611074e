"""Times split into running and waiting, in summary, tree and diff."""

import collections
import csv
import io
import random

import pytest

from support import pytrace
from support.sample_waits import MS, pool
from support.synthetic import WAIT_CAUSES, WITH_WAITS, Image
from support.synthetic_calls import figures, flatten, random_calls, report

KEYS = "cpu_ns wait_ns total_cpu_ns total_wait_ns idle_ns"
POOL = {
    "main": (10, 0, 40, 30, 0),
    "crunch": (28, 0, 28, 0, 0),
    "fetch": (2, 30, 2, 30, 0),
    "_worker": (1, 495, 5, 495, 495),
    "job": (4, 0, 4, 0, 0),
}
POOL_NS = {name: tuple(value * MS for value in values) for name, values in POOL.items()}
ALLOCATION, TASK_RUNS, STILL_WAITING = 8, 11, 21


def names(command, *arguments):
    found = report(command, *arguments)
    return [row["name"] for row in found.get("functions") or found["nodes"]]


def lines(*arguments):
    return [" ".join(line.split()) for line in pytrace(*arguments).stdout.splitlines()]


@pytest.mark.parametrize("by", ["run", "thread", "process", "rank", "task"])
def test_every_grouping_splits_its_times(tmp_path, by):
    assert figures(KEYS, pool(tmp_path), "--by", by) == POOL_NS
    table = csv.reader(io.StringIO(pytrace("summary", tmp_path, "--by", by, "-fcsv").stdout))
    columns = next(table)
    assert columns[columns.index("corrected_total_ns") + 1 :][:5] == KEYS.split()


def test_threads_are_split(tmp_path):
    threads = report("summary", pool(tmp_path))["threads"]
    assert [(t["cpu_ns"], t["wait_ns"], t["idle_ns"]) for t in threads] == [
        (40 * MS, 30 * MS, 0),
        (5 * MS, 495 * MS, 495 * MS),
    ]
    text = lines("summary", tmp_path, "--by=thread")
    assert text[text.index("2 threads:") + 1 :][:3] == [
        "total cpu wait idle pid tid thread",
        "70.0 ms 40.0 ms 30.0 ms 0 ns 100 100 MainThread",
        "500 ms 5.00 ms 495 ms 495 ms 100 101 worker",
    ]
    assert (
        "Self time is 45.0 ms on the CPU and 525 ms of waiting, of which 495 ms was idle." in text
    )


def test_sorting_by_wait_puts_hold_ups_before_idle_time(tmp_path):
    pool(tmp_path)
    assert names("summary", tmp_path, "--sort=cpu") == ["crunch", "main", "job", "fetch", "_worker"]
    assert names("summary", tmp_path, "--sort=wait")[:2] == ["fetch", "_worker"]
    assert names("tree", tmp_path)[0] == "_worker"
    assert names("tree", tmp_path, "--sort=cpu") == ["main", "crunch", "fetch", "_worker", "job"]
    assert names("tree", tmp_path, "--sort=wait") == ["main", "fetch"]
    assert lines("tree", tmp_path, "--sort=wait")[:2] == [
        "wait% total cpu wait idle self calls function where",
        "100.0% 70.0 ms 40.0 ms 30.0 ms 0 ns 10.0 ms 1 main app.py:1",
    ]


def test_the_tree_splits_its_times(tmp_path):
    nodes = report("tree", pool(tmp_path), "-t0")["nodes"]
    assert {node["name"]: tuple(node[key] for key in KEYS.split()) for node in nodes} == POOL_NS
    callers = report("tree", tmp_path, "--callers=fetch")["nodes"]
    assert [(node["name"], node["total_wait_ns"]) for node in callers] == [
        ("fetch", 30 * MS),
        ("main", 30 * MS),
    ]


def test_a_dropped_frame_gives_its_waits_to_its_caller(tmp_path):
    assert figures("cpu_ns wait_ns", pool(tmp_path), "--exclude=fetch")["main"] == (
        12 * MS,
        30 * MS,
    )
    assert figures("wait_ns", tmp_path, "--from=50ms", "--to=60ms")["fetch"] == (10 * MS,)


def record_with_waits(image, calls, rng):
    """Puts a sleep into some gaps. Gives each call's own waiting, by its identity."""
    thread, waited = image.thread(), collections.Counter()
    symbols = {name: image.symbol(name) for name in "abcdef"}

    def fill_gap(call, start, end):
        if end > start and rng.random() < 0.3:
            duration = rng.randint(1, end - start)
            thread.wait(end, duration)
            waited[id(call)] += duration

    def walk(call):
        thread.call(call.start, symbols[call.name])
        now = call.start
        for callee in call.callees:
            fill_gap(call, now, callee.start)
            walk(callee)
            now = callee.end
        fill_gap(call, now, call.end)
        thread.exit(call.end, symbols[call.name])
        if rng.random() < 0.05:
            thread.seal()

    for call in calls:
        walk(call)
    return waited


@pytest.mark.parametrize("jobs", [1, 3])
def test_random_recursions_agree_with_a_naive_sum(tmp_path, jobs):
    image, own, total = Image(settings=WITH_WAITS), collections.Counter(), collections.Counter()
    for seed in range(6):
        calls = random_calls(seed, gaps=(0, 5_000, 70_000))
        waited = record_with_waits(image, calls, random.Random(seed))
        for call, callers in flatten(calls):
            own[call.name] += waited[id(call)]
            if call.name not in callers:
                total[call.name] += sum(waited[id(inner)] for inner, _ in flatten([call]))
    image.write(tmp_path)
    flags = (tmp_path, "--jobs", jobs)
    callers = report("tree", *flags, "--callers=a,b,c,d,e,f", "-t0")["nodes"]
    for rows in (report("summary", *flags)["functions"], [n for n in callers if not n["depth"]]):
        assert {row["name"]: row["wait_ns"] for row in rows} == own
        assert {row["name"]: row["total_wait_ns"] for row in rows} == total
        for row in rows:
            assert row["cpu_ns"] + row["wait_ns"] == row["self_ns"]
            assert row["total_cpu_ns"] + row["total_wait_ns"] == row["total_ns"]


def test_a_wait_at_every_level_of_a_deep_recursion(tmp_path):
    image, depth = Image(settings=WITH_WAITS), 5000
    dive, thread = image.symbol("dive"), image.thread()
    for level in range(depth):
        thread.call(level * 10_000, dive).wait(level * 10_000 + 9000, 7000)
    for _ in range(depth):
        thread.exit(depth * 10_000, dive)
    image.write(tmp_path)
    assert figures("wait_ns total_wait_ns", tmp_path) == {"dive": (depth * 7000,) * 2}
    assert report("tree", tmp_path)["nodes"][0]["total_wait_ns"] == depth * 7000


def test_each_task_has_its_own_waits(tmp_path):
    image = Image(settings=WITH_WAITS)
    serve, thread = image.symbol("serve"), image.thread()
    for task in (1, 2):
        start = task * 10 * MS
        thread.extended(start, TASK_RUNS, [task]).call(start, serve)
        thread.wait(start + 4 * MS, task * MS).exit(start + 5 * MS, serve)
    image.write(tmp_path)
    rows = report("summary", tmp_path, "--by=task", "--sort=wait")["functions"]
    assert [(row["task_id"], row["wait_ns"]) for row in rows] == [(2, 2 * MS), (1, MS)]


def test_a_wait_that_had_not_ended_counts(tmp_path):
    image = Image(settings=WITH_WAITS)
    thread = image.thread().call(0, image.symbol("stuck"))
    thread.extended(MS, STILL_WAITING, [0, 0], WAIT_CAUSES.index("lock"))
    image.write(tmp_path, end=10 * MS)
    assert figures("cpu_ns wait_ns", tmp_path) == {"stuck": (MS, 9 * MS)}
    assert report("tree", tmp_path)["nodes"][0]["wait_ns"] == 9 * MS


def test_the_cost_of_tracing_comes_out_of_the_cpu_time(tmp_path):
    pool(tmp_path, settings={**WITH_WAITS, "event_cost_ns": "100000"})
    corrected = figures("corrected_self_ns", tmp_path)["fetch"][0]
    assert 30 * MS < corrected < 32 * MS
    row = lines("summary", tmp_path, "--sort=wait")[1]
    assert row.startswith(f"{(corrected - 30 * MS) / MS:.2f} ms 30.0 ms ")
    assert lines("summary", tmp_path, "--sort=wait", "--raw")[1].startswith("2.00 ms 30.0 ms ")


def test_a_forged_wait_leaves_no_negative_time(tmp_path):
    image = Image(settings=WITH_WAITS)
    work = image.symbol("work")
    image.thread().call(0, work).wait(MS, 2**63).wait(2 * MS, 2**64 - 1).exit(2 * MS, work)
    image.write(tmp_path)
    assert figures("cpu_ns wait_ns", tmp_path) == {"work": (0, 2 * MS)}


@pytest.mark.parametrize("command", ["summary", "tree"])
def test_many_other_events_keep_no_short_call(tmp_path, command):
    image = Image(settings=WITH_WAITS)
    main, short, thread = image.symbol("main"), image.symbol("short"), image.thread()
    thread.call(0, main).call(1, short)
    for _ in range(1500):
        thread.extended(2, ALLOCATION, [1] * 200)
    thread.exit(MS // 2, short).exit(2 * MS, main)
    image.write(tmp_path)
    assert names(command, tmp_path, "--min-duration=1ms") == ["main"]


def test_a_trace_without_waits_has_nulls(tmp_path):
    pool(tmp_path, settings={"events": "calls"})
    summary = report("summary", tmp_path)
    rows = summary["functions"] + report("tree", tmp_path)["nodes"]
    assert {row[key] for row in rows for key in KEYS.split()} == {None}
    assert {t[key] for t in summary["threads"] for key in ("cpu_ns", "wait_ns", "idle_ns")} == {
        None
    }
    for command in (["summary", "--sort=self"], ["tree"], ["diff", tmp_path]):
        assert "cpu" not in pytrace(*command, tmp_path).stdout.splitlines()[0]


@pytest.mark.parametrize("key", ["cpu", "wait"])
@pytest.mark.parametrize("command", ["summary", "tree"])
def test_sorting_by_a_missing_figure_is_refused(tmp_path, command, key):
    refused = pytrace(command, pool(tmp_path, settings={}), "--sort", key, status=1)
    assert refused.stdout == ""
    assert f"--sort {key} needs waits, which run run did not record" in refused.stderr


def test_one_process_without_waits_makes_only_its_groups_unknown(tmp_path):
    pool(tmp_path)
    pool(tmp_path, settings={}, pid=200)
    assert figures("cpu_ns", tmp_path)["fetch"] == (None,)
    rows = report("summary", tmp_path, "--by=process")["functions"]
    assert {r["pid"]: r["wait_ns"] for r in rows if r["name"] == "fetch"} == {
        100: 30 * MS,
        200: None,
    }
    assert "process 200 did not" in pytrace("summary", tmp_path, "--sort=cpu", status=1).stderr
    assert figures(KEYS, tmp_path, "--pid=100", "--sort=cpu") == POOL_NS


def test_diff_splits_a_change(tmp_path):
    runs = pool(tmp_path / "a"), pool(tmp_path / "b", crunch=38, fetch=90, idle=995)
    diff = report("diff", *runs)
    fetch = next(row for row in diff["functions"] if row["name"] == "fetch")
    assert (fetch["before_wait_ns"], fetch["after_wait_ns"]) == (30 * MS, 90 * MS)
    assert (fetch["wait_change"], fetch["cpu_change"], fetch["total_wait_change"]) == (2, 0, 2)
    assert [diff["after"][key] // MS for key in ("cpu_ns", "wait_ns", "idle_ns")] == [55, 1085, 995]
    assert names("diff", *runs)[0] == "_worker"
    assert names("diff", *runs, "--sort=cpu")[0] == "crunch"
    assert names("diff", *runs, "--sort=wait")[0] == "fetch"
    text = lines("diff", *runs)
    assert text[0].startswith("change change% cpu wait ")
    assert text[2].startswith("+60.0 ms +187.5% +0 ns +60.0 ms ")
    assert "CPU: 45.0 ms before, 55.0 ms after (+22.2%)." in text


@pytest.mark.parametrize(
    ("before", "after", "failing"),
    [
        ({}, {"crunch": 56}, "cpu"),
        ({}, {"fetch": 60}, "wait"),
        ({}, {"idle": 5000}, None),
        ({"fetch": 0.01}, {"fetch": 0.1}, None),
    ],
)
def test_the_gate_tells_working_from_waiting(tmp_path, before, after, failing):
    runs = pool(tmp_path / "a", **before), pool(tmp_path / "b", **after)
    for key in ("cpu", "wait"):
        pytrace("diff", *runs, "--gate", key, "--fail-above=10%", status=4 * (key == failing))


def test_diff_of_a_run_without_waits_and_one_with(tmp_path):
    runs = pool(tmp_path / "a", settings={}), pool(tmp_path / "b")
    diff = report("diff", *runs)
    assert (diff["before"]["cpu_ns"], diff["after"]["cpu_ns"]) == (None, 45 * MS)
    for row in diff["functions"]:
        assert (row["before_cpu_ns"], row["cpu_change"]) == (None, None)
        assert row["after_cpu_ns"] == POOL_NS[row["name"]][0]
    assert "the earlier run did not record waits" in pytrace("diff", *runs).stdout
    for flags in (["--sort", "cpu"], ["--gate", "wait", "--fail-above=1%"]):
        assert (
            f"{flags[0]} {flags[1]} needs waits" in pytrace("diff", *runs, *flags, status=1).stderr
        )


@pytest.mark.parametrize(
    "command", ["summary --sort=self", "summary --sort=wait --by=thread", "tree", "diff ."]
)
def test_both_figures_fit_100_columns(tmp_path, command):
    pool(tmp_path)
    text = pytrace(*command.split(), ".", cwd=tmp_path, env={"COLUMNS": "100"}).stdout
    assert {"cpu", "wait", "function"} <= set(text.splitlines()[0].split())
    assert max(map(len, text.splitlines())) <= 100


def test_a_real_program(main_pythons, trace):
    source = """
        import time

        def compute():
            end = time.thread_time() + 0.02
            while time.thread_time() < end:
                pass

        def rest():
            time.sleep(0.1)

        compute()
        rest()
    """
    result = trace(main_pythons, source)
    selection = (result.dir, "--include=compute,rest")
    assert names("summary", *selection, "--sort=cpu") == ["compute", "rest"]
    rows = figures("cpu_ns wait_ns", *selection)
    assert rows["rest"][1] > 95 * MS
    assert rows["compute"][0] > 18 * MS
