"""A stack for each greenlet."""

import pytest

from support import run
from support.decoded import SWITCH, image, marks, notes, plain

pytestmark = pytest.mark.full
MS = 1_000_000


def stacks_of(result, name):
    """The program's frames around each call of `name`."""
    found, stack = [], []
    for call in image(result).calls:
        stack[call.depth :] = [call.symbol]
        if call.symbol.name == name:
            found.append([plain(each.name) for each in stack if each.file.endswith("app.py")])
    return found


PING_PONG = """
import greenlet, threading, time
def mark(): pass
def deep(other):
    other.switch()
    mark()
def one():
    deep(pair[1])
    mark()
    pair[1].switch()
def two():
    mark()
    time.sleep(0.05)
    pair[0].switch()
    mark()
def main():
    global pair
    pair = greenlet.greenlet(one), type("Mine", (greenlet.greenlet,), {})(two)
    pair[0].switch()
    mark()
main()
thread = threading.Thread(target=main)
thread.start(), thread.join()
"""


@pytest.mark.pythons(free_threaded=False)
def test_trees_and_times_across_switches(python, trace):
    result = trace(python.with_packages("greenlet"), PING_PONG, env={"lines": "one"})
    inner = [["two", "mark"], ["one", "deep", "mark"], ["one", "mark"], ["two", "mark"]]
    assert stacks_of(result, "mark") == [
        *inner,
        ["<module>", "main", "mark"],
        *inner,
        ["main", "mark"],
    ]
    rows = result.rows()
    assert [rows[name]["calls"] for name in ("one", "two", "deep", "main")] == [2, 2, 2, 2]
    assert rows["two"]["total_ns"] >= 100 * MS
    assert rows["deep"]["total_ns"] <= result.info()["duration_ns"] - 100 * MS
    (function,) = result.report("lines")["functions"]
    assert [line["hits"] for line in function["lines"] if line["hits"]] == [2, 2, 2]


def test_gevent(main_pythons, trace):
    source = """
        import gevent
        def mark(): pass
        def work():
            for _ in range(3):
                gevent.sleep(0)
                mark()
        gevent.joinall([gevent.spawn(work) for _ in range(4)])
        """
    result = trace(main_pythons.with_packages("gevent"), source)
    assert stacks_of(result, "mark") == 12 * [["work", "mark"]]
    assert len({mark.payload[0] for mark in marks(image(result), SWITCH)}) == 6


def test_the_programs_own_trace_function(main_pythons, trace):
    source = """
        import greenlet
        def mark(): pass
        def once(): greenlet.greenlet(mark).switch()
        def tracer(event, pair): print(event, pair[1] is greenlet.getcurrent())
        def broken(event, pair): raise KeyError
        once()
        print(greenlet.gettrace(), greenlet.settrace(tracer), greenlet.gettrace() is tracer)
        once()
        print(greenlet.settrace(None) is tracer)
        once()
        greenlet.settrace(broken)
        try: once()
        except KeyError: print(greenlet.gettrace())
        """
    python = main_pythons.with_packages("greenlet")
    result = trace(python, source)
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout
    assert stacks_of(result, "mark") == 3 * [["mark"]]
    assert any("trace function raised" in note for note in notes(result))
