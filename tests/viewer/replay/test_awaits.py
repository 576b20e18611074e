"""A call is followed across its suspensions, and its length agrees with the program's own clock."""

import json
import textwrap

import pytest

import support
from support.timelines import TRACK_NAME, Timeline, both_formats

MS = 1_000_000

# `inner` times a call from within and `outer` from its caller. The true length lies between the
# two, however often the process is preempted.
PRELUDE = """
import asyncio, atexit, collections, contextlib, json, sys, time, types
lengths = collections.defaultdict(list)
atexit.register(lambda: print(json.dumps(lengths)))

class timed:
    def __init__(self, key):
        self.key = key
    def __enter__(self):
        self.began = time.monotonic_ns()
    def __exit__(self, *error):
        lengths[self.key].append(time.monotonic_ns() - self.began)

def inner(name): return timed("inner " + name)
def outer(name): return timed("outer " + name)
"""

OVERLAPPING = """
async def upstream(k):
    await sleep(0.15 if k == 77 else 0.001 * (k % 7))
async def handler(k):
    with inner("handler"):
        await upstream(k)
        await upstream(0)
async def request(k):
    with outer("handler"):
        await handler(k)
"""

ON_ASYNCIO = """
sleep = asyncio.sleep
async def main():
    for first in 0, 100:  # The second round reuses the first one's addresses.
        await asyncio.gather(*(request(k) for k in range(first, first + 100)))
"""


def program(*parts):
    return PRELUDE + "".join(map(textwrap.dedent, parts))


def rows_of(result, *options):
    output = support.pytrace("summary", result.dir, "--format", "json", "--top", "0", *options)
    return {
        row["name"].rpartition(".")[2]: row
        for row in json.loads(output.stdout)["functions"]
        if row["kind"] == "span" or (row["file"] or "").endswith("app.py")
    }


def assert_agrees(result, *names):
    lengths, rows = json.loads(result.stdout), rows_of(result)
    for name in names:
        row = rows[name]
        least, most = sorted(lengths["inner " + name]), sorted(lengths["outer " + name])
        assert row["calls"] == len(least), name
        assert least[-1] - MS <= row["elapsed_max_ns"] <= most[-1] + MS, name
        assert sum(least) - MS <= row["elapsed_ns"] <= sum(most) + MS, name
        middle = (len(least) - 1) // 2
        assert least[middle] * 0.98 - MS <= row["elapsed_p50_ns"] <= most[middle] * 1.02 + MS, name


@pytest.mark.hooks("interpreter")
def test_overlapping_calls(python, trace):
    result = trace(python, program(OVERLAPPING, ON_ASYNCIO, "asyncio.run(main())"))
    assert_agrees(result, "handler")
    assert rows_of(result)["upstream"]["elapsed_max_ns"] >= 149 * MS


@pytest.mark.parametrize("settings", [{"PYTRACE_EVENTS": "c"}, {"PYTRACE_LINES": "handler"}])
def test_with_other_sources(main_pythons, trace, settings):
    source = program(OVERLAPPING, ON_ASYNCIO, "asyncio.run(main())")
    assert_agrees(trace(main_pythons, source, env=settings), "handler")


def test_uvloop(one_python, trace):
    source = program(OVERLAPPING, ON_ASYNCIO, "import uvloop; uvloop.run(main())")
    assert_agrees(trace(one_python.with_packages("uvloop"), source), "handler")


@pytest.mark.pythons(min=(3, 13), max=(3, 13))
def test_trio(python, trace):
    main = """
        import trio
        sleep = trio.sleep
        async def main():
            async with trio.open_nursery() as nursery:
                for k in range(100):
                    nursery.start_soon(request, k)
        trio.run(main)
    """
    assert_agrees(trace(python.with_packages("trio"), program(OVERLAPPING, main)), "handler")


def test_gevent(main_pythons, trace):
    source = program(
        OVERLAPPING.replace("async ", "").replace("await ", ""),
        """
        import gevent
        sleep = gevent.sleep
        for first in 0, 50:
            gevent.joinall([gevent.spawn(request, k) for k in range(first, first + 50)])
        """,
    )
    assert_agrees(trace(main_pythons.with_packages("gevent"), source), "handler")


@pytest.mark.hooks("interpreter")
def test_every_way_to_wait_and_to_end(python, trace):
    source = """
        async def cancelled():
            with inner("cancelled"):
                await asyncio.sleep(60)
        async def survivor():
            with inner("survivor"):
                try:
                    with outer("cancelled"):
                        await cancelled()
                except asyncio.CancelledError:
                    await asyncio.sleep(0.01)
        @types.coroutine
        def generator_based():
            with inner("generator_based"):
                yield from asyncio.sleep(0.01).__await__()
        class Awaitable:
            def __await__(self):
                with inner("__await__"):
                    yield from asyncio.sleep(0.01).__await__()
        async def stream():
            with inner("stream"):
                for item in range(3):
                    await asyncio.sleep(0.003)
                    yield item
        async def closed():
            with inner("closed"):
                await asyncio.sleep(0)
        async def job():
            with outer("survivor"):
                task = asyncio.ensure_future(survivor())
                await asyncio.sleep(0.01)
                task.cancel()
                await task
            with outer("generator_based"):
                await generator_based()
            with outer("__await__"):
                await Awaitable()
            with outer("stream"):
                async for _ in stream():
                    await asyncio.sleep(0.003)
            with outer("closed"):
                call = closed()
                call.send(None)
                await asyncio.sleep(0.01)
                call.close()
        async def main():
            if sys.version_info >= (3, 12):
                asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            await asyncio.gather(job(), job(), job())
        asyncio.run(main())
    """
    result = trace(python, program(source))
    assert_agrees(
        result, "cancelled", "survivor", "generator_based", "__await__", "stream", "closed"
    )


@pytest.mark.parametrize("settings", [{}, {"PYTRACE_EVENTS": "c"}])
def test_spans(main_pythons, trace, settings):
    source = """
        import pytrace
        @contextlib.asynccontextmanager
        async def in_helper():
            with pytrace.span("helped"):
                yield
        @pytrace.span("decorated")
        async def work(k):
            with inner("decorated"):
                await asyncio.sleep(0.002 * k)
                await asyncio.sleep(0)
        @pytrace.span("streamed")
        async def stream():
            with inner("streamed"):
                yield await asyncio.sleep(0.005)
                yield await asyncio.sleep(0.005)
        async def job(k):
            with outer("first"), pytrace.span("first"), inner("first"):
                await asyncio.sleep(0.003 * k)
                with outer("second"), pytrace.span("second"), inner("second"):
                    await asyncio.sleep(0.01)
            with outer("decorated"):
                await work(k)
            with outer("streamed"):
                async for _ in stream():
                    pass
            with outer("helped"):
                async with in_helper():
                    with inner("helped"):
                        await asyncio.sleep(0.01)
        async def main():
            await asyncio.gather(*map(job, range(9)))
        asyncio.run(main())
    """
    env = {"PYTHONPATH": support.ROOT / "agent" / "python", **settings}
    result = trace(main_pythons, program(source), env=env)
    assert_agrees(result, "first", "second", "decorated", "streamed", "helped")


def test_a_span_on_a_greenlet(one_python, trace):
    source = """
        import gevent, pytrace
        def query(k):
            with inner("query"):
                gevent.sleep(0.003 * k)
                gevent.sleep(0)
        def request(k):
            with outer("marked"), pytrace.span("marked"), inner("marked"), outer("query"):
                query(k)
        gevent.joinall([gevent.spawn(request, k) for k in range(9)])
    """
    env = {"PYTHONPATH": support.ROOT / "agent" / "python"}
    result = trace(one_python.with_packages("gevent"), program(source), env=env)
    assert_agrees(result, "marked", "query")


def test_what_cannot_be_known_is_null(main_pythons, trace):
    source = """
        import pytrace
        def plain(): pass
        def generator(): yield
        async def forgotten(): await asyncio.sleep(0)
        async def paused(): await asyncio.sleep(0)
        plain()
        next(generator())
        before = paused()
        before.send(None)
        pytrace.pause()
        with contextlib.suppress(StopIteration):
            before.send(None)
        del before
        during = paused()  # It takes the address of the call that began before the pause.
        during.send(None)
        pytrace.resume()
        with contextlib.suppress(StopIteration):
            during.send(None)
        kept = forgotten()
        kept.send(None)
        import os; os._exit(0)
    """
    env = {"PYTHONPATH": support.ROOT / "agent" / "python"}
    rows = rows_of(trace(main_pythons, program(source), env=env))
    assert rows["plain"]["elapsed_ns"] == rows["plain"]["total_ns"]
    assert rows["plain"]["elapsed_max_ns"] == rows["plain"]["max_ns"]
    for name in "generator", "forgotten", "paused":
        assert {value for key, value in rows[name].items() if "elapsed" in key} == {None}, name


def test_reports(one_python, trace):
    source = """
        import threading
        async def slow(): await asyncio.sleep(0.2)
        async def main():
            await slow()
        threads = [threading.Thread(target=asyncio.run, args=[main()]) for _ in range(3)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """
    result = trace(one_python, program(source))
    assert rows_of(result, "--jobs", "1") == rows_of(result, "--jobs", "4")
    assert list(rows_of(result, "--sort", "elapsed", "--include", "main,slow"))[:2] == [
        "main",
        "slow",
    ]

    def events(*options):
        return support.pytrace("events", result.dir, "--include", "slow", *options).stdout

    words = [line.split()[3] for line in events().splitlines() if line.endswith(" slow")]
    words = [word for word in words if not word.startswith(("task", "tracer"))]
    assert words == ["call", "suspend", "resume", "return"] * 3
    released = json.loads(events("--format", "json"))["events"]
    released = [event for event in released if event["event"] in ("call", "return")]
    values = [(event["event"], event["value1"]) for event in released]
    assert values == [("call", 0), ("return", 0), ("call", 1), ("return", 0)] * 3

    # No call of it is whole in a window that lacks the first entries, or the final exits.
    last_call = max(event["time"] for event in released[0::4])
    first_return = min(event["time"] for event in released[3::4])
    for window in ("--from", f"{last_call + 1}ns"), ("--to", f"{first_return - 1}ns"):
        assert rows_of(result, *window)["slow"]["elapsed_max_ns"] is None


@both_formats
def test_a_tasks_track_shows_its_stack_of_awaits(one_python, trace, suffix):
    source = """
        async def stream():
            yield
        async def fetch(): await asyncio.sleep(0.02)
        async def handler():
            await fetch()
            future = asyncio.get_running_loop().create_future()
            asyncio.get_running_loop().call_later(0.02, future.set_result, None)
            items = stream()
            await items.asend(None)  # It is suspended, but `handler` does not wait for it.
            await future
            await items.aclose()
        async def main():
            await asyncio.create_task(handler(), name="request")
        asyncio.run(main())
    """
    result = trace(one_python, program(source))
    query = f"""select name, depth from slice
                where {TRACK_NAME} = 'request' and category = 'await' order by ts"""
    stacks = [["handler", 2], ["fetch", 3], ["sleep", 4], ["handler", 2]]
    # The small budget drops the short stretches in which the calls were suspended.
    for options in [], ["--max-slices=600"]:
        assert Timeline(result.dir, suffix, *options).ask(query) == stacks
    selected = Timeline(result.dir, suffix, "--exclude=fetch").ask(query)
    assert selected == [["handler", 2], ["sleep", 3], ["handler", 2]]
