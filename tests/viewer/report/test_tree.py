"""`tree`, downwards and upside down, against the calls that were recorded."""

import collections

import pytest

from support import pytrace, sample_traces
from support.synthetic import Image
from support.synthetic_calls import flatten, random_calls, report


def by_path(*args):
    """Calls, self and total time, by the names from the root."""
    paths, found = {None: ()}, {}
    for node in report("tree", *args, "--threshold", "0")["nodes"]:
        path = paths[node["id"]] = (*paths[node["parent"]], node["name"])
        assert node["depth"] == len(path) - 1
        assert path not in found
        found[path] = [node["calls"], node["self_ns"], node["total_ns"]]
    return found


def add(figures, call, counts_total=True):
    length = call.end - call.start
    figures[0] += 1
    figures[1] += length - sum(callee.end - callee.start for callee in call.callees)
    figures[2] += length * counts_total


@pytest.mark.parametrize("seed", range(4))
def test_both_ways_equal_the_calls(tmp_path, seed):
    calls = random_calls(seed)
    down, up = (collections.defaultdict(lambda: [0, 0, 0]) for _ in range(2))
    for call, callers in flatten(calls):
        add(down[(*callers, call.name)], call)
        for depth in range(len(callers) + 1) if call.name == "a" else ():
            add(up[("a", *callers[::-1][:depth])], call, "a" not in callers)
    sample_traces.write(tmp_path, calls)
    assert by_path(tmp_path) == down
    assert by_path(tmp_path, "--callers", "a") == up


def test_the_text_is_heaviest_first_and_pruned(tmp_path):
    text = pytrace(
        "tree", sample_traces.write(tmp_path, sample_traces.SMALL), "--threshold", "15%"
    ).stdout
    assert text.splitlines() == [
        "total%    total    self  calls  function   where",
        "100.0%  1.00 us  200 ns      1  main       app.py:1",
        " 60.0%   600 ns  295 ns      1    work     app.py:1",
        " 30.5%   305 ns  305 ns      2      parse  app.py:1",
        " 20.0%   200 ns  100 ns      1    load     app.py:1",
        "",
        "1.00 us in all. 1 branch under 15% hidden; --threshold 0 shows all.",
    ]


def test_callers_of_nothing_says_so(tmp_path):
    done = pytrace("tree", sample_traces.write(tmp_path, sample_traces.SMALL), "--callers", "prase")
    assert "'prase' matches nothing" in done.stderr


def test_a_deep_recursion_keeps_its_time(tmp_path):
    image = Image()
    symbol, thread = image.symbol("f"), image.thread()
    for time in range(40_000):
        (thread.call if time < 20_000 else thread.exit)(time, symbol)
    image.write(tmp_path)
    tree = report("tree", tmp_path, "--threshold", "0")
    assert sum(node["self_ns"] for node in tree["nodes"]) == tree["total_ns"] == 39_999
    assert "2,048" in tree["note"]
    assert report("tree", tmp_path, "--callers", "f")["nodes"][0]["calls"] == 20_000


@pytest.mark.full
def test_of_too_many_stacks_the_heavy_ones_stay_exact(one_python, trace):
    source = """
        def left(n):
            if n: left(n - 1), right(n - 1)
        def right(n):
            if n: left(n - 1), right(n - 1)
        left(20)
    """
    result = trace(one_python, source)
    tree = result.report("tree", "--include", "left,right", "--threshold", "2%")
    assert "1,000,000 different stacks" in tree["note"]
    assert tree["total_ns"] == sum(
        r["self_ns"] for r in result.rows("--include=left,right").values()
    )
    assert len(tree["nodes"]) > 5
    assert {node["calls"] for node in tree["nodes"]} == {1}
