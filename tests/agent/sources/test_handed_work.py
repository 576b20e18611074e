"""Work that is handed to a pool's worker or to a new thread."""

from collections import Counter

import pytest

from support import perfetto, pytrace
from support.decoded import HAND_OFF, WORK_BEGIN, WORK_END, image, marks, plain

pytestmark = pytest.mark.hooks("interpreter")

# Each task hands on as many jobs as its name says, and each job calls `step` once.
TASKS = """
import asyncio
def step(): pass
def job(): step()
def failing():
    step()
    raise KeyError
async def client(count):
    await asyncio.gather(*(hand_on(job) for _ in range(count - 1)))
    try: await hand_on(failing)
    except KeyError: pass
async def main():
    await asyncio.gather(*(asyncio.create_task(client(n), name=f"t{n}") for n in (1, 4, 9)))
"""
EXECUTOR = """
def hand_on(function): return asyncio.get_running_loop().run_in_executor(None, function)
"""


def steps_by_task(result):
    counts = Counter()
    for row in result.summary("--by", "task", "--include", "step")["functions"]:
        counts[row["task"]] += row["calls"]
    return counts


def by_id(result, kind):
    found = marks(image(result), kind)
    assert len({mark.payload[0] for mark in found}) == len(found)
    return {mark.payload[0]: mark for mark in found}


def test_a_job_belongs_to_the_task_that_handed_it_on(python, trace):
    result = trace(python, TASKS + EXECUTOR + "asyncio.run(main())")
    assert steps_by_task(result) == {"t1": 1, "t4": 4, "t9": 9}


@pytest.mark.full
def test_uvloop(one_python, trace):
    source = TASKS + EXECUTOR + "import uvloop; uvloop.run(main())"
    result = trace(one_python.with_packages("uvloop"), source)
    assert steps_by_task(result) == {"t1": 1, "t4": 4, "t9": 9}


@pytest.mark.full
@pytest.mark.pythons(min=(3, 11))
@pytest.mark.parametrize("env", [{}, {"PYTRACE_EXCLUDE": "@stdlib"}])
def test_anyio(one_python, trace, env):
    source = """
import anyio, queue
def step(): pass
def job():
    own = queue.Queue()
    own.put_nowait((1, 2, 3, 4, 5))
    own.get()
    own.task_done()
def counted_job():
    job()
    step()
job()  # so the agent has seen the queue's methods before anyio's workers use them
async def client(count):
    for _ in range(count): await anyio.to_thread.run_sync(counted_job)
async def main():
    async with anyio.create_task_group() as group:
        for n in (1, 4, 9): group.start_soon(client, n, name=f"t{n}")
anyio.run(main)
"""
    result = trace(
        one_python.with_packages("anyio", "gevent", "tornado", "trio", "uvloop"), source, env=env
    )
    assert steps_by_task(result) == {"t1": 1, "t4": 4, "t9": 9}
    assert len(by_id(result, HAND_OFF)) == len(by_id(result, WORK_END)) == 14


def test_a_job_from_a_worker_keeps_the_task_and_a_thread_has_none(python, trace):
    source = """
import asyncio, threading
from concurrent.futures import ThreadPoolExecutor
def step(): pass
def outer():
    with ThreadPoolExecutor(1) as pool: pool.submit(step)
async def main():
    asyncio.current_task().set_name("boss")
    await asyncio.get_running_loop().run_in_executor(None, outer)
    thread = threading.Thread(target=lambda: (step(), step()))
    thread.start()
    thread.join()
asyncio.run(main())
"""
    assert steps_by_task(trace(python, source)) == {"boss": 1, None: 2}


def test_a_job_that_is_a_c_function(main_pythons, trace):
    source = """
import asyncio, time
async def main():
    asyncio.current_task().set_name("boss")
    await asyncio.to_thread(time.sleep, 0.05)
asyncio.run(main())
"""
    rows = trace(main_pythons, source).summary("--by", "task")["functions"]
    (row,) = (row for row in rows if row["name"] == "_WorkItem.run")
    assert row["task"] == "boss"
    assert row["self_ns"] > 45e6


@pytest.mark.pythons(min=(3, 9))
def test_dropped_jobs_are_freed_and_never_begin(python, trace):
    source = """
import threading, weakref
from concurrent.futures import ThreadPoolExecutor
class Job:
    def __call__(self): pass
def dropped(pool):
    job = Job()
    pool.submit(job)
    return weakref.ref(job)
def kept(pool, job): pool.submit(job)
for _ in range(20):
    started, go = threading.Event(), threading.Event()
    pool = ThreadPoolExecutor(1)
    kept(pool, lambda: (started.set(), go.wait()))
    started.wait()
    jobs = [dropped(pool) for _ in range(3)]
    pool.shutdown(wait=False, cancel_futures=True)
    assert not any(job() for job in jobs)
    go.set()
    pool.shutdown()
"""
    result = trace(python, source)
    handed, begun, ended = (by_id(result, kind) for kind in (HAND_OFF, WORK_BEGIN, WORK_END))
    assert Counter((mark.stack[-2], work in begun) for work, mark in handed.items()) == {
        ("kept", True): 20,
        ("dropped", False): 60,
    }
    assert {plain(mark.stack[-1]) for mark in handed.values()} == {"submit"}
    assert begun.keys() == ended.keys()
    for work, mark in begun.items():
        assert handed[work].thread != mark.thread == ended[work].thread
        assert handed[work].time <= mark.time <= ended[work].time


@pytest.mark.full
def test_greenlets_that_stand_in_for_threads_are_left_alone(one_python, trace):
    source = """
from gevent import monkey; monkey.patch_all()
import time
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(3) as pool: list(pool.map(time.sleep, [0.001] * 9))
"""
    assert not by_id(trace(one_python.with_packages("gevent"), source), WORK_BEGIN)


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["pftrace", "json"])
def test_each_job_has_an_arrow(one_python, trace, tmp_path, suffix):
    result = trace(one_python, TASKS + EXECUTOR + "asyncio.run(main())")
    file = tmp_path / f"timeline.{suffix}"
    pytrace("convert", result.dir, "-o", file)
    (arrows,) = perfetto.query(
        file,
        "select b.name from flow join slice a on a.id = slice_out join slice b on b.id = slice_in "
        "where a.name like '%submit' and b.name != 'woken' and a.track_id != b.track_id",
    )
    assert [plain(name) for (name,) in arrows] == 14 * ["run"]
    assert not perfetto.import_errors(file)


def test_a_thread_that_is_named_like_anyios_worker_is_not_asked(python, trace):
    source = """
import threading
class WorkerThread(threading.Thread):
    def __getattr__(self, name):
        print("asked for", name)
        raise AttributeError(name)
WorkerThread().start()
"""
    assert trace(python, source).stdout == ""
