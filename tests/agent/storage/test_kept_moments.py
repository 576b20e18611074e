"""PYTRACE_KEEP_SLOW keeps the time of a slow call while the flight recorder discards the rest."""

import json
import shutil

import pytest

import support
from support.api_programs import ENV, run_app
from support.running import running
from support.trimmed import directory_size

LIMIT = 4 * 2**20
SERVER = """
import asyncio, os, sys, threading, time

# Calls in a random order compress badly, so they fill the limit sooner.
noise = [eval("lambda: 0", {"__name__": f"m{number}"}) for number in range(256)]

def fill(thousands):
    for byte in os.urandom(1000 * thousands):
        noise[byte]()

def neighbour(): pass
def inside(): pass
def timed(function, *args):
    start = time.monotonic_ns()
    function(*args)
    return time.monotonic_ns() - start

def handler(seconds, thousands=0):
    inside()
    asked.set()
    fill(thousands)
    time.sleep(seconds)

async def fetch(steps):
    for _ in range(steps):
        await asyncio.sleep(0.05)

def query():
    import pytrace
    def before(): return pytrace.span("db:query").__enter__()
    span = before()
    time.sleep(0.3)
    span.__exit__(None, None, None)

def worker(thousands, seconds, leave=os._exit):
    pid = os.fork()
    if not pid:
        handler(seconds, thousands)
        leave(0)
    os.waitpid(pid, 0)
    return pid

def die(_):
    os.kill(os.getpid(), 9)

def beside():
    asked.wait()
    neighbour()
    finished.wait()
    fill(100)

asked, finished = threading.Event(), threading.Event()
other = threading.Thread(target=beside, daemon=True)
other.start()
for request in sys.stdin:
    print(eval(request), flush=True)
"""


def discard_all_so_far(program):
    """Fills the trace until its present ordinary parts are gone, and checks its size meanwhile."""
    program.ask("fill(100)")
    old = [part for part in program.dir.glob("*.part") if ".kept." not in part.name]
    for _ in range(1000):
        program.ask("fill(100)")
        assert directory_size(program.dir) <= LIMIT
        if not any(part.exists() for part in old):
            return
    pytest.fail("nothing was discarded")


def report(directory, *arguments):
    result = json.loads(support.pytrace(*arguments, "--format=json", directory).stdout)
    assert not result.get("damage")
    return result


def server(tmp_path, python, keep_slow):
    source = f"import sys; sys.path.append({str(ENV['PYTHONPATH'])!r})\n{SERVER}"
    return running(tmp_path, python, source, keep_last=LIMIT, keep_slow=keep_slow)


def test_slow_calls_are_found_long_after(main_pythons, tmp_path):
    limits = "handler:250ms, fetch : 0.25 s,db:query:250ms,inside:1min"
    with server(tmp_path, main_pythons, limits) as program:
        program.ask("fill(300)")
        measured = int(program.ask("timed(handler, 0.3)"))
        discard_all_so_far(program)
        program.ask("finished.set(), other.join(), asyncio.run(fetch(6)), query()")
        discard_all_so_far(program)
        moments = report(program.dir, "info")["kept_moments"]
        assert [(m["name"], m["partial"]) for m in moments] == [
            (name, False) for name in ("handler", "fetch", "db:query")
        ]
        for moment in moments:
            (call,) = report(program.dir, "calls", "--of", moment["name"])["calls"]
            assert call["elapsed_ns"] >= 300_000_000 and not call["unfinished"]
            assert call["start_ns"] == pytest.approx(moment["start_ns"], abs=100_000_000)
        assert 300_000_000 <= moments[0]["elapsed_ns"] <= measured
        rows = {row["name"]: row for row in report(program.dir, "summary", "--top=0")["functions"]}
        assert rows["neighbour"]["calls"] == rows["inside"]["calls"] == 1
        assert not rows["beside"]["unfinished"]
        shown = support.pytrace("info", program.dir)
        assert "handler took" in shown.stdout and "3 slow calls were kept too" in shown.stderr
        support.pytrace("check", program.dir)


def test_a_call_within_its_limit_is_discarded(one_python, tmp_path):
    with server(tmp_path, one_python, "handler:1min") as program:
        program.ask("handler(0.01)")
        discard_all_so_far(program)
        assert not report(program.dir, "info")["kept_moments"]
        assert not list(program.dir.glob("*.kept.*"))


def test_the_oldest_moments_of_recycled_workers_make_room(one_python, tmp_path):
    with server(tmp_path, one_python, "handler:1ms") as program:
        pids = []
        for number in range(24):
            pids.append(int(program.ask(f"worker(80, 0.002, {['os._exit', 'die'][number % 2]})")))
            assert directory_size(program.dir) <= LIMIT
        discard_all_so_far(program)
        kept = [moment["pid"] for moment in report(program.dir, "info")["kept_moments"]]
        assert 1 < len(kept) < len(pids) and kept == pids[-len(kept) :]
        assert sum(part.stat().st_size for part in program.dir.glob("*.kept.*")) <= LIMIT / 2
        assert not list(program.dir.glob(f"*.{pids[0]}.0.*"))
        calls = report(program.dir, "calls", "--of=handler", "--top=99")["calls"]
        assert {call["pid"] for call in calls if not call["unfinished"]} >= {*kept[::2]}


def test_a_moment_that_is_too_large_is_partial(one_python, tmp_path):
    with server(tmp_path, one_python, "handler:1ms") as program:
        program.ask("handler(0, 1000)")
        discard_all_so_far(program)
        assert [m["partial"] for m in report(program.dir, "info")["kept_moments"]] == [True]


def test_a_missing_part_after_a_moment_is_still_damage(one_python, tmp_path):
    with server(tmp_path, one_python, "handler:1ms") as program:
        program.ask("handler(0.01)")
        discard_all_so_far(program)
        copy = shutil.copytree(program.dir, tmp_path / "copy")
    parts = [part for part in copy.glob("*.part") if ".kept." not in part.name]
    sorted(parts, key=lambda part: int(part.name.split(".")[-2]))[3].unlink()
    assert "the file is missing" in support.pytrace("check", copy, status=None).stderr


@pytest.mark.parametrize("value", ["f", "f:", ":1s", "f:500", "f:0s", "f:1s;g", "@ap:1s", "f:0,5s"])
def test_a_bad_limit_is_refused(value):
    flags = "--keep-last=4M", "--keep-slow", value
    assert "PATTERN:DURATION" in support.pytrace("run", *flags, "--", "true", status=2).stderr


def test_it_needs_the_flight_recorder():
    refusal = support.pytrace("run", "--keep-slow=f:1s", "--", "true", status=2).stderr
    assert "needs PYTRACE_KEEP_LAST" in refusal


def test_a_pattern_that_matches_nothing_is_reported(one_python, tmp_path):
    settings = {"keep_last": LIMIT, "keep_slow": "f:1s,hadnler:1s", "quiet": 1}
    done = run_app(one_python, tmp_path, "def f(): pass\nf()", preload=settings)
    assert done.info()["notes"] == [
        "PYTRACE_KEEP_SLOW: 'hadnler' matched no function or span that ran"
    ]
