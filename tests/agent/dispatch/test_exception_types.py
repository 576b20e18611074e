"""The type of the exception that ends a call."""

import json

import pytest

from support.api_programs import run_app

PROGRAM = """
import asyncio, gc, json, pytrace, weakref

class Nosy(type):
    def __getattribute__(cls, name):
        assert name not in ("__name__", "__qualname__", "__module__"), name
        return super().__getattribute__(name)

def fail(kind):
    if kind:
        raise kind()

def passes_on(kind):
    fail(kind)

def replaces(kind):
    try:
        fail(kind)
    finally:
        raise ValueError

def cleans_up(kind):
    try:
        fail(kind)
    finally:
        attempt(fail, OSError)

def in_span(kind):
    with pytrace.span("region"):
        raise kind

def attempt(function, kind):
    try:
        function(kind)
    except Exception:
        pass

async def cancelled():
    await asyncio.sleep(1000)

async def main():
    task = asyncio.ensure_future(cancelled())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])

expected = []
for i in range(20_000):  # Enough for several chunks.
    kind = (KeyError, KeyError, None, StopIteration)[i % 4]
    attempt(passes_on, kind)
    expected.append(kind and kind.__name__)
for i in range(12):  # Each class is freed, so the next may have its address.
    kind = Nosy(f"Error{i % 6}", (Exception,), {})
    attempt(passes_on, kind)
    expected.append(f"Error{i % 6}")
    kind = weakref.ref(kind)
    gc.collect()
    assert kind() is None
for function in (replaces, cleans_up, in_span):
    attempt(function, IndexError)
asyncio.run(main())
print(json.dumps(expected))
"""


@pytest.mark.hooks("interpreter")
def test_each_call_has_the_type_that_ended_it(python, tmp_path):
    result = run_app(python, tmp_path, PROGRAM, preload={})
    of = "passes_on,replaces,cleans_up,region,__main__.cancelled"
    rows = result.report("calls", "--of", of, "--top", "0")["calls"]
    rows = [row for row in rows if row["module"] in ("__main__", "")]
    rows.sort(key=lambda row: row["start_ns"])
    expected = [*json.loads(result.stdout), "ValueError", "IndexError", "IndexError"]
    expected.append("CancelledError")
    assert [row["has_raised"] for row in rows] == [name is not None for name in expected]
    if python.version < (3, 12) and result.info()["processes"][0]["hook"] == "interpreter":
        # A profile function is not shown the exception.
        expected = ["IndexError" if row["name"] == "region" else None for row in rows]
    assert [row["raised"] for row in rows] == expected
