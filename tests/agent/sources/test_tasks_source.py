"""asyncio's tasks."""

import pytest

from support import perfetto, pytrace
from support.decoded import TASK_CREATE, TASK_END, TASK_NAME, TASK_RUN, image, marks, plain, text_of

PROGRAM = """
import asyncio
def step(): pass
async def worker(count):
    for turn in range(count):
        step()
        await asyncio.sleep(0.001 * (turn % 2))
async def stubborn():
    try: await asyncio.sleep(100)
    except asyncio.CancelledError: step()
async def main():
    asyncio.current_task().set_name("boss")
    tasks = [asyncio.create_task(worker(count), name=f"w{count}") for count in (2, 5)]
    last = asyncio.create_task(stubborn(), name="stubborn")
    await asyncio.gather(*tasks)
    last.cancel()
    await last
"""


def check(result):
    rows = result.summary("--by", "task", "--include", "step")["functions"]
    assert {row["task"]: row["calls"] for row in rows} == {"w2": 2, "w5": 5, "stubborn": 1}
    each = image(result)
    ids = {text_of(mark.payload[1:]): mark.payload[0] for mark in marks(each, TASK_NAME)}
    for name, runs in {"w2": 3, "w5": 6, "stubborn": 2, "boss": 3}.items():
        own = [m for m in marks(each, TASK_CREATE, TASK_RUN, TASK_END) if m.payload[0] == ids[name]]
        assert [mark.type for mark in own] == [TASK_CREATE, *runs * [TASK_RUN], TASK_END], name
        assert ("main" in map(plain, own[0].stack)) == (name != "boss")


def test_tasks(python, trace):
    check(trace(python, PROGRAM + "asyncio.run(main())"))


def test_tasks_that_are_written_in_python(python, trace):
    check(
        trace(
            python, "import sys; sys.modules['_asyncio'] = None" + PROGRAM + "asyncio.run(main())"
        )
    )


def test_a_subclass(python, trace):
    ending = """
class Mine(asyncio.Task): pass
loop = asyncio.new_event_loop()
loop.set_task_factory(lambda loop, coroutine, **more: Mine(coroutine, loop=loop, **more))
loop.run_until_complete(main())
"""
    check(trace(python, PROGRAM + ending))


@pytest.mark.full
def test_uvloop(main_pythons, trace):
    check(
        trace(main_pythons.with_packages("uvloop"), PROGRAM + "import uvloop; uvloop.run(main())")
    )


@pytest.mark.pythons(min=(3, 12))
def test_an_eager_task_runs_within_its_creator(python, trace):
    source = """
        import asyncio
        def inner(): pass
        def outer(): pass
        async def child():
            inner()
        async def main():
            asyncio.current_task().set_name("boss")
            asyncio.Task(child(), loop=asyncio.get_running_loop(), name="eager", eager_start=True)
            outer()
        asyncio.run(main())
        """
    rows = trace(python, source).summary("--by", "task", "--include", "inner,outer")["functions"]
    owners = {row["name"]: row["task"] for row in rows if row["module"] == "__main__"}
    assert owners == {"inner": "eager", "outer": "boss"}


def test_tasks_are_not_kept_and_leave_memory_flat(one_python, trace):
    source = """
        import asyncio, ctypes, weakref
        class Usage(ctypes.Structure):
            _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
        usage = ctypes.CDLL(None).mallinfo2
        usage.restype = Usage
        async def nothing(): pass
        async def main():
            for batch in range(100):
                await asyncio.gather(*(nothing() for _ in range(1000)))
                if batch == 20: before = usage().field7
            print(usage().field7 - before)
            task = weakref.ref(asyncio.create_task(nothing()))
            for _ in range(3): await asyncio.sleep(0)
            print(task())
        asyncio.run(main())
        """
    result = trace(one_python, source)
    growth, task = result.stdout.split()
    assert int(growth) < 80_000 * 16  # any record of a task would take more
    assert task == "None"
    assert result.rows()["nothing"]["calls"] == 100_001


def test_it_can_be_switched_off(one_python, trace):
    result = trace(one_python, PROGRAM + "asyncio.run(main())", env={"events": "-tasks"})
    assert marks(image(result), TASK_CREATE, TASK_RUN) == []


@pytest.mark.full
@pytest.mark.parametrize("extension", ["json", "pftrace"])
def test_perfetto_shows_tracks_and_arrows(one_python, trace, tmp_path, extension):
    file = tmp_path / f"trace.{extension}"
    pytrace("convert", trace(one_python, PROGRAM + "asyncio.run(main())").dir, "-o", file)
    assert perfetto.import_errors(file) == {}
    (runs,) = perfetto.query(
        file,
        "select count(*) from slice life join slice state using (track_id) "
        "where life.name = 'w5' and state.name = 'running'",
    )
    assert runs == [[6]]


def test_a_flight_recorder_keeps_the_names(one_python, trace):
    source = """
        import asyncio
        def leaf(): pass
        async def work():
            for _ in range(1200):
                for _ in range(10_000): leaf()
                await asyncio.sleep(0)
        async def main(): await asyncio.create_task(work(), name="worker")
        asyncio.run(main())
        """
    summary = trace(one_python, source, env={"keep_last": "4M"}).summary("--by", "task")
    assert summary["truncated"]
    assert {row["task"] for row in summary["functions"] if row["name"] == "leaf"} - {None} == {
        "worker"
    }
