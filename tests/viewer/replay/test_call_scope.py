"""--call ID: one call, and the work that it handed to other tasks and threads."""

import json
from collections import Counter

import pytest

from support import perfetto, pytrace
from support.api_programs import run_app
from support.decoded import plain

# Three requests overlap. Request n calls each `in_*` function n times, so a count says which
# request it came from, and whether anything of another was mixed in.
REQUESTS = """
import asyncio, threading, time
from concurrent.futures import ThreadPoolExecutor
def in_call(): pass
def in_task(): pass
def in_grandchild(): pass
def in_job(): pass
def in_nested_job(): pass
def in_thread(): pass
def in_background(): pass
def in_caller(): pass
def repeat(function, n):
    for _ in range(n): function()
second_pool = ThreadPoolExecutor(1)
def job(n):
    repeat(in_job, n)
    second_pool.submit(repeat, in_nested_job, n).result()
async def later(function, n):
    await asyncio.sleep(0.002)
    repeat(function, n)
async def child(n):
    repeat(in_task, n)
    await asyncio.gather(later(in_grandchild, n))
    await asyncio.get_running_loop().run_in_executor(None, job, n)
async def request(n):
    await asyncio.sleep(0)
    await asyncio.create_task(child(n), name=f"child{n}")
    thread = threading.Thread(target=repeat, args=(in_thread, n))
    thread.start()
    thread.join()
    repeat(in_call, n)
    return asyncio.create_task(later(in_background, n))
async def serve(n):
    in_caller()
    background = await request(n)
    in_caller()
    await background
async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    await asyncio.gather(*(asyncio.create_task(serve(n), name=f"r{n}") for n in (1, 10, 100)))
"""
PLACES = ["call", "task", "grandchild", "job", "nested_job", "thread", "background"]


def ids_of(result, function):
    """The ids of a function's calls, in the order in which they began."""
    done = pytrace("calls", result.dir, "--of", function, "--format", "json")
    calls = sorted(json.loads(done.stdout)["calls"], key=lambda call: call["start_ns"])
    return [call["id"] for call in calls]


def counts(result, call, *options):
    found = Counter()
    for row in result.summary("--call", call, "--include", "in_*", *options)["functions"]:
        found[plain(row["name"])] += row["calls"]
    return found


def check_requests(result):
    for call, n in zip(ids_of(result, "request"), (1, 10, 100), strict=True):
        assert counts(result, call) == {f"in_{place}": n for place in PLACES}


@pytest.fixture
def requests(one_python, trace):
    result = trace(one_python, REQUESTS + "asyncio.run(main())")
    return result, ids_of(result, "request")[1]


def test_a_call_has_all_that_it_handed_on_and_nothing_else(python, trace):
    check_requests(trace(python, REQUESTS + "asyncio.run(main())"))


@pytest.mark.full
def test_uvloop(one_python, trace):
    python = one_python.with_packages("uvloop")
    check_requests(trace(python, REQUESTS + "import uvloop; uvloop.run(main())"))


def test_the_pieces_keep_their_tasks(requests):
    result, call = requests
    rows = result.summary("--call", call, "--by", "task", "--include", "in_*")["functions"]
    tasks = {row["name"]: row["task"] for row in rows}
    assert tasks["in_call"] == "r10"
    assert tasks["in_task"] == tasks["in_job"] == tasks["in_nested_job"] == "child10"


def test_a_call_late_in_a_long_step_keeps_its_task(one_python, trace):
    source = """
import asyncio
def filler(): pass
def late(): pass
async def main():
    asyncio.current_task().set_name("boss")
    for _ in range(700_000): filler()
    late()
asyncio.run(main())
"""
    result = trace(one_python, source)
    (row,) = result.summary("--call", *ids_of(result, "late"), "--by", "task")["functions"]
    assert (row["name"], row["task"]) == ("late", "boss")


def test_other_options_narrow_it_further(requests):
    result, call = requests
    assert counts(result, call, "--root", "job") == {"in_job": 10}
    assert set(counts(result, call, "--thread", "ThreadPool*")) == {"in_job", "in_nested_job"}
    done = pytrace("calls", result.dir, "--call", call, "--of", "in_call", "--format", "json")
    start = min(each["start_ns"] for each in json.loads(done.stdout)["calls"])
    assert counts(result, call, "--from", f"{start}ns") == {"in_call": 10, "in_background": 10}


def test_every_report_and_export_takes_it(requests, tmp_path):
    result, call = requests
    for command in ("summary", "tree", "events", "waits"):
        one, many = (pytrace(command, result.dir, "--call", call, "-j", j).stdout for j in "14")
        assert one == many
        assert "in_caller" not in one
    pytrace("convert", result.dir, "--call", call, "-o", tmp_path / "stacks.folded")
    stacks = (tmp_path / "stacks.folded").read_text()
    assert "in_nested_job" in stacks
    assert "in_caller" not in stacks


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["pftrace", "json"])
def test_a_timeline_has_only_its_tracks_and_its_time(requests, tmp_path, suffix):
    result, call = requests
    file = tmp_path / f"timeline.{suffix}"
    pytrace("convert", result.dir, "--call", call, "-o", file)
    names, ((start, first),), arrows = perfetto.query(
        file,
        "select name, count(*) from slice group by name",
        "select min(ts), (select min(ts) from slice where name = 'request') from slice",
        "select a.name from flow join slice a on a.id = slice_out join slice b on b.id = slice_in "
        "where b.name != 'woken'",
    )
    names = dict(names)
    assert {name: n for name, n in names.items() if name.startswith("in_")} == {
        f"in_{place}": 10 for place in PLACES
    }
    assert {"r10", "child10"} <= names.keys()
    assert not {"r1", "r100", "child1", "child100"} & names.keys()
    assert abs(first - start) <= 1
    sources = Counter(plain(name) for (name,) in arrows)
    assert (sources["submit"], sources["start"]) == (2, 1)
    assert not perfetto.import_errors(file)


def test_a_job_that_waits_long_for_a_worker_and_runs_only_c(one_python, trace):
    source = """
import time
from concurrent.futures import ThreadPoolExecutor
def busy():
    end = time.monotonic() + 0.1
    while time.monotonic() < end: in_other()
def in_other(): pass
def hand_on(pool): pool.submit(time.sleep, 0.05)
with ThreadPoolExecutor(1) as pool:
    pool.submit(busy)
    hand_on(pool)
    pool.submit(busy)
"""
    result = trace(one_python, source)
    (call,) = ids_of(result, "hand_on")
    assert not counts(result, call)
    waits = json.loads(pytrace("waits", result.dir, "--call", call, "-f", "json").stdout)["waits"]
    (sleep,) = (wait for wait in waits if wait["what"] == "sleep")
    assert sleep["count"] == 1
    assert sleep["total_ns"] > 45e6


def test_a_job_that_ends_during_a_pause(one_python, tmp_path):
    source = """
import threading, pytrace
from concurrent.futures import ThreadPoolExecutor
def in_job(): pass
def in_other(): pass
class Later:
    def __del__(self): in_other()
def hand_on(pool): return pool.submit(lambda: (in_job(), started.set(), go.wait()))
started, go, local = threading.Event(), threading.Event(), threading.local()
with ThreadPoolExecutor(1, initializer=lambda: setattr(local, "later", Later())) as pool:
    hand_on(pool)
    started.wait()
    pytrace.pause()
    go.set()
    pool.submit(int).result()
    pytrace.resume()
"""
    result = run_app(one_python, tmp_path, source, preload={})
    assert "in_other" in result.rows()
    assert counts(result, *ids_of(result, "hand_on")) == {"in_job": 1}


def test_a_cancelled_call_keeps_its_cleanup(main_pythons, trace):
    source = """
import asyncio
def in_cleanup(): pass
async def inner():
    try: await asyncio.sleep(100)
    finally: in_cleanup()
async def request(): await inner()
async def main():
    tasks = [asyncio.create_task(request()) for _ in range(2)]
    await asyncio.sleep(0)
    for task in tasks: task.cancel()
    await asyncio.wait(tasks)
asyncio.run(main())
"""
    result = trace(main_pythons, source)
    assert [counts(result, call) for call in ids_of(result, "request")] == 2 * [{"in_cleanup": 1}]


@pytest.mark.full
@pytest.mark.pythons(min=(3, 11))
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_anyio_workers(one_python, trace, backend):
    source = f"""
import anyio
def in_job(): pass
def job(n):
    for _ in range(n): in_job()
async def request(n): await anyio.to_thread.run_sync(job, n)
async def main():
    for n in (1, 10, 100): await request(n)
anyio.run(main, backend={backend!r})
"""
    result = trace(one_python.with_packages("anyio", "gevent", "tornado", "trio", "uvloop"), source)
    found = [counts(result, call) for call in ids_of(result, "request")]
    assert found == [{"in_job": n} for n in (1, 10, 100)]


@pytest.mark.full
def test_a_synchronous_fastapi_handler(one_python, trace):
    source = """
import http.client, socket, threading, uvicorn
from fastapi import FastAPI
app = FastAPI()
def in_handler(): pass
@app.get("/{n}")
def handler(n: int):
    for _ in range(n): in_handler()
listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
def visit():
    connection = http.client.HTTPConnection(*listener.getsockname())
    for n in (1, 10, 100):
        connection.request("GET", f"/{n}")
        connection.getresponse().read()
    server.should_exit = True
threading.Thread(target=visit).start()
server.run([listener])
"""
    packages = "fastapi uvicorn uvloop gunicorn distributed joblib psycopg psycopg-binary"
    result = trace(one_python.with_packages(*packages.split()), source)
    rows = result.summary("--by", "task", "--include", "in_handler")["functions"]
    assert sorted(row["calls"] for row in rows if row["task"]) == [1, 10, 100]
    done = pytrace("calls", result.dir, "--of", "__main__.handler", "--format", "json")
    assert {call["task"] for call in json.loads(done.stdout)["calls"]} == {
        row["task"] for row in rows
    }
    found = [counts(result, call) for call in ids_of(result, "run_endpoint_function")]
    assert found == [{"in_handler": n} for n in (1, 10, 100)]


def test_an_id_that_the_trace_lacks(requests):
    result, call = requests
    other = call[:3] + ("1" if call[3] == "0" else "0") + call[4:]
    assert f"no call {other}" in pytrace("summary", result.dir, "--call", other, status=1).stderr
    assert "a call's id" in pytrace("summary", result.dir, "--call", "7", status=2).stderr
