"""Reports that add up time leave out the tracer's pauses, and timelines keep them."""

import marshal
import random

import pytest

from support import Trace, decoder, pytrace
from support.synthetic import Image
from support.synthetic_calls import figures, report


@pytest.fixture
def small(tmp_path):
    """Pauses after an entry, before an exit, between two chunks and longer than their gap."""
    image = Image()
    main, work = image.symbol("main"), image.symbol("work")
    thread = image.thread("t").call(0, main).line(0, 2)
    thread.call(100, work).pause(130, 30).exit(140, work)
    thread.call(200, work).pause(260, 50).exit(260, work).line(300, 3).seal()
    thread.pause(500, 150).call(500, work).pause(505, 9999).exit(515, work).exit(1000, main)
    return image.write(tmp_path / "t")


def test_the_summary(small):
    assert figures("total_ns self_ns p50_ns max_ns", small) == {
        "main": (765, 735, 765, 765),
        "work": (30, 30, 10, 10),
    }
    assert figures("calls", small, "--min-duration=11ns") == {"main": (1,)}


def test_the_other_totals(small, tmp_path):
    assert [(n["total_ns"], n["self_ns"]) for n in report("tree", small)["nodes"]] == [
        (765, 735),
        (30, 30),
    ]
    (function,) = report("lines", small)["functions"]
    assert [line["total_ns"] for line in function["lines"]] == [220, 545]
    assert figures("self_ns", small, "--by=task") == {"main": (735,), "work": (30,)}
    folded = pytrace("convert", small, "-f", "folded", "-o", "-").stdout
    assert sorted(int(line.split()[-1]) for line in folded.splitlines()) == [30, 735]
    pytrace("convert", small, "-o", tmp_path / "out.prof")
    stats = marshal.loads((tmp_path / "out.prof").read_bytes())
    assert sorted(round(row[3] * 1e9) for row in stats.values()) == [30, 765]


def test_timelines_and_events_are_as_measured(small):
    slices = [(e["name"], e["dur"]) for e in Trace(small).events() if e["ph"] == "X"]
    assert [length for name, length in slices if name == "work"] == [0.04, 0.06, 0.015]
    assert report("events", small)["events"][-1]["time"] == 1000


@pytest.mark.parametrize(
    ("window", "main_ns", "calls"),
    [
        (("--to=120ns",), 101, 1),  # it ends in a pause, and keeps its last nanosecond
        (("--to=400ns",), 271, 2),  # it ends in the pause that the next chunk states
        (("--from=400ns",), 495, 1),
        (("--from=120ns", "--to=510ns"), 175, 2),
    ],
)
def test_a_window_loses_only_the_pauses_within_it(small, window, main_ns, calls):
    found = figures("total_ns calls", small, *window)
    assert (found["main"][0], found["work"][1]) == (main_ns, calls)


def test_a_flight_recorder_s_stack_does_not_hide_the_pause(tmp_path):
    image = Image(chunks_per_part=1)
    main = image.symbol("main")
    image.thread().call(0, main).seal().state_stack(70).pause(70, 60).exit(100, main)
    assert figures("total_ns", image.write(tmp_path)) == {"main": (40,)}


def test_numba_s_start_and_locks_stay_as_measured(tmp_path):
    image = Image()
    outer, compiling = image.symbol("main"), image.symbol("compile f(int64)", kind="numba")
    thread = image.thread().call(0, outer).pause(50, 40).call(100, compiling)
    thread.pause(150, 30).exit(200, compiling).exit(300, outer)
    (row,) = report("numba", image.write(tmp_path))["compilations"]
    assert (row["start_ns"], row["total_ns"], row["compiler_lock_ns"]) == (100, 70, 100)


@pytest.mark.parametrize("seed", range(3))
def test_random_pauses_against_the_second_decoder(tmp_path, seed):
    rng, image = random.Random(seed), Image(unit_ns=8)
    symbols, thread, stack, now = [image.symbol(name) for name in "abcd"], image.thread(), [], 0
    for _ in range(3000):
        now += 8 * rng.choice((0, 1, 5, 300))
        action = rng.random()
        if action < 0.3:
            thread.pause(now, rng.choice((0, 3, 20, 1000, 2**64 - 1)))
        elif action < 0.65 and stack:
            thread.exit(now, stack.pop())
        else:
            stack.append(rng.choice(symbols))
            thread.call(now, stack[-1])
        if rng.random() < 0.05:
            thread.seal()
    image.write(tmp_path)
    expected = decoder.totals(decoder.read_directory(tmp_path))
    assert decoder.totals_of_rows(Trace(tmp_path).summary()["functions"]) == expected


def test_real_sealing_is_taken_out(one_python, trace):
    result = trace(one_python, "def f(): pass\nfor _ in range(100_000): f()")
    (image,) = decoder.read_directory(result.dir)
    (call,) = (c for c in image.calls if c.symbol[:2] == ("<module>", "__main__"))
    assert call.tracer_ns > 0
    assert result.rows()["<module>"]["total_ns"] == call.end - call.start - call.tracer_ns
