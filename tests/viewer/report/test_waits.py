"""`pytrace waits`, and waits in `events`, on traces with exact times."""

import csv
import io
import json
import random
from collections import Counter

import pytest

from support import perfetto, pytrace
from support.api_programs import run_app
from support.synthetic import WITH_WAITS, Image
from support.synthetic_calls import report

MS = 10**6


def rows_of(keys, *args):
    return [tuple(row[key] for key in keys.split()) for row in report("waits", *args)["waits"]]


def library(image, name, module, group="stdlib"):
    return image.symbol(name, module, f"/lib/{module.replace('.', '/')}.py", group=group)


@pytest.fixture
def server(tmp_path):
    """A handler that waits through libraries, and a pool's worker with nothing to do."""
    image = Image(settings=WITH_WAITS)
    main, handle = image.symbol("main"), image.symbol("handle", line=7)
    execute = library(image, "Cursor.execute", "psycopg.cursor", "packages")
    read = library(image, "SocketIO.readinto", "socket")
    gil = image.symbol("GIL wait", "", "", kind="gil")
    thread = image.thread("MainThread").call(0, main).call(0, handle).call(0, execute)
    thread.wait(10 * MS, 10 * MS, "socket", "db:5432").wait(40 * MS, 30 * MS, "socket", "db:5432")
    thread.exit(40 * MS, execute).call(40 * MS, read).wait(45 * MS, 5 * MS, "socket", "db:5432")
    thread.call(45 * MS, gil).exit(47 * MS, gil).exit(47 * MS, read)
    thread.wait(80 * MS, 32 * MS, "file", "/data/a.csv").exit(80 * MS, handle)
    thread.wait(81 * MS, MS, "sleep").exit(82 * MS, main)
    worker = library(image, "_worker", "concurrent.futures.thread")
    image.thread("pool").call(0, worker).wait(80 * MS, 80 * MS, "lock").exit(80 * MS, worker)
    return image.write(tmp_path)


def test_rows_are_by_the_applications_function_and_idle_ones_come_last(server):
    assert rows_of("name what target count total_ns max_ns idle holder inside", server) == [
        ("handle", "socket", "db:5432", 3, 45 * MS, 30 * MS, False, None, "Cursor.execute"),
        ("handle", "file", "/data/a.csv", 1, 32 * MS, 32 * MS, False, None, "handle"),
        ("handle", "gil", None, 1, 2 * MS, 2 * MS, False, None, "SocketIO.readinto"),
        ("main", "sleep", None, 1, MS, MS, False, None, "main"),
        ("_worker", "lock", None, 1, 80 * MS, 80 * MS, True, None, "_worker"),
    ]
    assert rows_of("module file line kind", server)[0] == ("__main__", "/app/app.py", 7, "python")


def test_text_gives_idle_time_one_line(server):
    text = pytrace("waits", server).stdout
    assert text.splitlines()[1].split() == (
        [
            "3",
            "45.0",
            "ms",
            "30.0",
            "ms",
            "handle",
            "socket",
            "db:5432",
            "Cursor.execute",
            "app.py:7",
        ]
    )
    assert "_worker" not in text and "held up for 80.0 ms" in text and "Idle: 80.0 ms" in text
    assert "idle: lock" in pytrace("waits", "--idle", server).stdout


def test_csv_has_the_rows_and_keys_of_json(server):
    rows = list(csv.DictReader(io.StringIO(pytrace("waits", "-f", "csv", server).stdout)))
    expected = report("waits", server)["waits"]
    assert [list(row) for row in rows] == [list(row) for row in expected]
    assert [int(row["total_ns"]) for row in rows] == [row["total_ns"] for row in expected]


def test_order_grouping_and_selection(server):
    assert rows_of("what", server, "--sort=max", "--top=2") == [("file",), ("socket",)]
    assert set(rows_of("thread tid", server, "--by=thread")) == {("MainThread", 100), ("pool", 101)}
    assert rows_of("name", server, "--thread=pool") == [("_worker",)]
    assert rows_of("name what total_ns", server, "--include=handle")[:2] == [
        ("handle", "socket", 45 * MS),
        ("handle", "file", 32 * MS),
    ]
    assert set(rows_of("name", server, "--include=handle")) == {("handle",)}


def test_a_window_keeps_the_part_of_a_wait_that_is_inside_it(server):
    rows = rows_of("what count total_ns", server, "--from=5ms", "--to=20ms")
    assert rows == [("socket", 2, 15 * MS), ("lock", 1, 15 * MS)]


def test_without_the_application_a_wait_goes_to_the_caller_of_the_plumbing(tmp_path):
    image = Image(settings=WITH_WAITS)
    fetch, get = library(image, "fetch", "store", "packages"), library(image, "get", "requests.api")
    read = library(image, "SSLSocket.read", "ssl")
    image.thread().call(0, fetch).call(1, get).call(2, read).wait(32 * MS, 30 * MS, "socket")
    image.thread().call(0, get).call(1, read).wait(21 * MS, 20 * MS, "socket")
    assert rows_of("name inside", image.write(tmp_path)) == [
        ("fetch", "SSLSocket.read"),
        ("SSLSocket.read", "SSLSocket.read"),
    ]


def test_a_trace_of_the_first_release_shows_the_gil_and_says_what_it_lacks(tmp_path):
    image = Image(major=1)
    work, gil = image.symbol("work"), image.symbol("GIL wait", "", "", kind="gil")
    image.thread().call(0, work).call(10, gil).exit(40, gil).call(50, gil)
    path = image.write(tmp_path, end=150)
    assert rows_of("name what count total_ns unfinished", path) == [("work", "gil", 2, 130, 1)]
    assert report("waits", path)["waits_recorded"] is False
    text = pytrace("waits", path).stdout
    assert "only waits for the GIL" in text and "+ work" in text and "+ A wait had not" in text


def test_targets_stay_text_and_fit_the_screen(tmp_path):
    image = Image(settings=WITH_WAITS)
    target = '=cmd,"\x1b[2J\n' + "long/" * 60 + "end.csv"
    image.thread().call(0, image.symbol("f" * 90)).wait(MS, MS, "file", target)
    path = image.write(tmp_path)
    assert rows_of("target", path) == [(target,)]
    text = pytrace("waits", path).stdout
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 100
    assert "end.csv" in text
    (row,) = csv.DictReader(io.StringIO(pytrace("waits", "-f", "csv", path).stdout))
    assert row["target"].startswith("'=cmd,\"\\x1b[2J\\n")


def test_text_folds_all_but_the_longest_targets(tmp_path):
    image = Image(settings=WITH_WAITS)
    thread = image.thread().call(0, image.symbol("load"))
    for number in range(1, 11):
        thread.wait(100 * number, number, "poll", f"/{number}")
    path = image.write(tmp_path)
    assert len(rows_of("target", path)) == 10
    assert rows_of("target count total_ns other_targets lower_bound", path, "--targets=2") == [
        (None, 8, 36, True, False),
        ("/10", 1, 10, False, False),
        ("/9", 1, 9, False, False),
    ]
    assert "poll (other targets)" in pytrace("waits", path).stdout


def test_very_many_targets_are_folded_without_losing_time_for_any_jobs(tmp_path):
    image, rng, totals = Image(settings=WITH_WAITS), random.Random(1), Counter()
    load = image.symbol("load")
    for count in (10_000, 10, 3_000, 9_000):
        thread = image.thread().call(0, load)
        for number in range(1, count + 1):
            target, duration = f"/{rng.randrange(40_000)}", rng.randrange(1, 100)
            if number == 2_500:
                target, duration = "/slow", 1000
            thread.wait(1000 * number, duration, "poll", target)
            totals[target] += duration
    path = image.write(tmp_path)
    rows = report("waits", path, "--jobs=1")["waits"]
    assert rows == report("waits", path, "--jobs=3")["waits"]
    assert len(rows) < 8200 < len(totals)
    assert sum(row["count"] for row in rows) == 22_010
    assert sum(row["total_ns"] for row in rows) == sum(totals.values())
    folded, *named = rows
    assert folded["other_targets"] and (named[0]["target"], named[0]["total_ns"]) == ("/slow", 3000)
    assert all(row["lower_bound"] and row["total_ns"] <= totals[row["target"]] for row in named)


def test_events_lists_waits_but_not_short_unexplained_ones(tmp_path):
    image = Image(settings=WITH_WAITS)
    thread = image.thread().call(0, image.symbol("load")).wait(MS, 500, "file", "/a,b")
    thread.wait(5 * MS, 3 * MS, "other").wait(100 * MS, 90 * MS, "other")
    path = image.write(tmp_path)
    waits = [row for row in report("events", path)["events"] if row["event"] == "wait"]
    assert [(row["time"], row["value1"], row["name"], row["from_name"]) for row in waits] == [
        (MS, 500, "file /a,b", "load"),
        (100 * MS, 90 * MS, "other", "load"),
    ]
    assert f'{MS},500,0,wait,"file /a,b",' in pytrace("events", "-f", "csv", path).stdout
    assert "file /a,b <- load  500" in pytrace("events", path).stdout


CONTENDED = """
import threading, time
lock, taken = threading.Lock(), threading.Event()
def refresh():
    with lock:
        taken.set()
        time.sleep(0.3)
def handle():
    with lock:
        pass
threading.Thread(target=refresh, name="refresher").start()
taken.wait()
handle()
"""


def test_a_real_wait_names_its_holder_in_every_output(one_python, trace, tmp_path):
    traced = trace(one_python, CONTENDED)
    rows = report("waits", traced.dir)["waits"]
    (row,) = (row for row in rows if (row["name"], row["what"]) == ("handle", "lock"))
    assert (row["holder"], row["holder_thread"], row["idle"]) == ("refresh", "refresher", False)
    # A busy machine adds rows with long names, which would make the description wrap.
    text = pytrace("waits", traced.dir, env={"COLUMNS": "200"}).stdout
    assert "lock from refresh in refresher" in text
    events = report("events", traced.dir, "--include=handle")["events"]
    assert any(event["name"].startswith("lock from refresh") for event in events)

    source = "import json, pytrace, sys; print(json.dumps(pytrace.load(sys.argv[1]).waits()))"
    assert json.loads(run_app(one_python, tmp_path, source, traced.dir).stdout) == rows

    pytrace("convert", traced.dir, "-o", tmp_path / "t.pftrace")
    (drawn,) = perfetto.query(
        tmp_path / "t.pftrace",
        """select extract_arg(s.arg_set_id, 'debug.holder'), s.dur from slice s
           join slice p on p.id = s.parent_id
           where p.name = 'handle' and s.name glob 'wait: lock*'""",
    )
    ((holder, duration),) = drawn
    assert holder == "refresh" and duration >= row["total_ns"]


def test_a_long_description_goes_on_below_and_takes_no_column_away(tmp_path):
    image = Image(settings=WITH_WAITS)
    target = "ThreadPoolExecutor made at app.py:12"
    thread = image.thread().call(0, image.symbol("handle_the_request"))
    thread.call(0, image.symbol("Condition.wait", group="stdlib")).wait(MS, MS, "lock", target)
    heading, *lines = pytrace("waits", image.write(tmp_path)).stdout.splitlines()
    assert heading.split()[2:] == ["max", "function", "waited", "for", "inside", "where"]
    assert "lock ThreadPoolExecutor" in lines[0] and lines[1].endswith("app.py:12")
    assert max(map(len, lines)) <= 100
