"""A suspended call whose end is hard to see never gets a length that is too long."""

import json
import textwrap

import pytest

MS = 1_000_000

PRELUDE = """
import contextlib, json, sys, threading, time, types
@types.coroutine
def pause(): yield
def finish(call):
    with contextlib.suppress(StopIteration):
        while True: call.send(None)
"""


def calls_of(result, name):
    rows = result.report("calls", "--of", "__main__." + name, "--top", "0")["calls"]
    return sorted(rows, key=lambda row: row["start_ns"])


@pytest.mark.hooks("interpreter")
def test_a_call_that_ends_without_an_event_ends_where_it_was_last_seen(python, trace):
    source = """
        async def closed(): await pause()
        async def moved(): await pause()
        def dropped(k): yield k
        def elsewhere(call):
            thread = threading.Thread(target=finish, args=(call,))
            thread.start()
            thread.join()
        limits = []
        for _ in range(2):  # The second round reuses the first one's addresses.
            began = time.monotonic_ns()
            for call, end in (closed(), None), (dropped(1), None), (moved(), elsewhere):
                call.send(None)
                end(call) if end else call.close()
            del call
            limits.append(time.monotonic_ns() - began)
            time.sleep(0.05)
        print(json.dumps(limits))
    """
    result = trace(python, PRELUDE + textwrap.dedent(source), env={"args": "dropped"})
    for name in "closed", "moved", "dropped":
        rows, limits = calls_of(result, name), json.loads(result.stdout)
        assert len(rows) == 2, name
        assert all(row["elapsed_ns"] <= most + MS for row, most in zip(rows, limits)), name


@pytest.mark.hooks("interpreter")
def test_a_call_that_goes_on_after_an_exception_was_thrown_through_it(python, trace):
    source = """
        async def catches():
            try: await pause()
            except KeyError: pass
        async def outer(): await catches()
        call = outer()
        call.send(None)
        time.sleep(0.01)
        with contextlib.suppress(StopIteration):
            call.throw(KeyError)
    """
    (row,) = calls_of(trace(python, PRELUDE + textwrap.dedent(source)), "outer")
    assert not row["unfinished"]
    assert row["elapsed_ns"] > 9 * MS


@pytest.mark.hooks("interpreter")
def test_muting_does_not_turn_a_suspension_into_an_end(main_pythons, trace):
    source = """
        async def nested(depth):
            await (nested(depth - 1) if depth else pause())
        call = nested(19)
        call.send(None)
        finish(call)
    """
    result = trace(main_pythons, PRELUDE + textwrap.dedent(source), env={"throttle": "5:1s"})
    assert [row["unfinished"] for row in calls_of(result, "nested")] == 20 * [True]
