"""Each kind of extended event, in both timeline formats, as real Perfetto reads it."""

import math

import pytest

from support import Trace
from support.synthetic import Image
from support.timelines import (
    ALLOCATE,
    ARGUMENT,
    ARGUMENTS,
    ARROWS,
    COUNTER,
    FLOW_END,
    FLOW_START,
    FREE,
    INSTANT,
    Timeline,
    arguments_by_slice,
    both_formats,
    label,
    valued,
)

pytestmark = both_formats


def test_arguments_instants_pauses_and_kinds(tmp_path, suffix):
    image = Image()
    main, hot = image.symbol("main"), image.symbol("hot")
    span = image.symbol("load", file="", kind="span")
    gc = image.symbol("collect", file="", kind="gc")
    rows, path, ratio, file = (label(image, key) for key in ("rows", "path", "ratio", "file"))
    thread = image.thread().call(0, main)
    valued(thread, 5, ARGUMENT, file, "mine")
    thread.call(10, span)
    valued(thread, 11, ARGUMENT, rows, 1)
    valued(thread, 12, ARGUMENT, path, 'a"b\n😀 '.encode() + b"\xff")
    valued(thread.call(20, gc), 25, ARGUMENT, ratio, 0.1).exit(30, gc)
    valued(thread, 35, ARGUMENT, rows, -(2**40)).exit(40, span)
    thread.extended(50, INSTANT, [label(image, "ready")]).seal().pause(70, 15)
    valued(thread, 70, ARGUMENT, ratio, math.nan)
    thread.call(80, hot).pause(90, 1000).exit(95, hot)
    image.mute(95, hot)
    image.write(tmp_path, end=100)

    slices, arguments, notes = Timeline(tmp_path, suffix).ask(
        """select s.name, s.category, p.name, s.ts + s.dur from slice s
           left join slice p on p.id = s.parent_id where s.category != 'pytrace'
           order by s.ts, s.depth""",
        ARGUMENTS,
        "select name from slice where category = 'pytrace'",
    )
    assert slices == [
        ["main", "python", None, 100],
        ["load", "span", "main", 40],
        ["collect", "gc", "load", 30],
        ["ready", "instant", "main", 50],
        ["tracer pause", "tracer", "main", 70],
        ["hot", "python", "main", 95],
        ["tracer pause", "tracer", "hot", 90],
    ]
    assert arguments_by_slice(arguments) == {
        "main": {"file_": "mine", "unfinished": 1},
        "load": {"rows": -(2**40), "path": 'a"b\n😀 \\xff'},
        "collect": {"ratio": 0.1},
        "ready": {"ratio": "nan"},
        "hot": {"muted": 1},
    }
    assert notes == [["pytrace muted 1 function, whose later calls are missing"]]


def test_counters_of_threads_and_processes(tmp_path, suffix):
    image = Image()
    cpu, load = label(image, "cpu", "ns", per_thread=True), label(image, "load")
    first, second = image.thread("worker"), image.thread("worker")
    for time, value in [(10, 1.5), (20, math.nan), (30, math.inf), (50, -2)]:
        valued(first, time, COUNTER, load, value)
    valued(first, 60, COUNTER, cpu, 7).extended(70, ALLOCATE, [0x10, 100])
    first.extended(90, FREE, [0x20])
    valued(valued(second, 5, COUNTER, cpu, 9), 40, COUNTER, load, 4)
    second.extended(80, ALLOCATE, [0x20, 50])
    image.write(tmp_path)

    timeline = Timeline(tmp_path, suffix)
    assert "2 counter values of NaN or infinity" in timeline.stderr
    rows = timeline.ask(
        """select t.name, unit, (select tid from thread_counter_track k join thread using (utid)
                                 where k.id = t.id), group_concat(ts || ':' || value, ' ')
           from (select * from counter where value order by ts)
           join counter_track t on t.id = track_id
           group by t.id order by 1, 3"""
    )
    values = ["60:7.0", "5:9.0", "70:100.0 80:150.0 90:100.0", "10:1.5 40:4.0 50:-2.0"]
    assert [row[3] for row in rows] == values
    if suffix == ".json":
        names = ["cpu (worker 100) ns", "cpu (worker 101) ns", "live bytes bytes", "load value"]
        assert [row[0] for row in rows] == names
    else:
        tracks = [["cpu", "ns", 100], ["cpu", "ns", 101], ["live bytes", "bytes", None]]
        assert [row[:3] for row in rows] == [*tracks, ["load", None, None]]


def write_arrows(directory, run="run", start_ns=10**9):
    image = Image(run=run, start_ns=start_ns)
    main, start, helper, work, tiny = map(image.symbol, ["main", "start", "helper", "work", "tiny"])
    thread = image.thread().call(0, main).call(1000, start).call(1010, helper).exit(1020, helper)
    thread.extended(1030, FLOW_START, [1]).extended(1040, FLOW_START, [2**63]).exit(1050, start)
    thread.extended(2000, FLOW_START, [3]).exit(9000, main)
    thread = image.thread().extended(1500, FLOW_END, [1]).call(1600, tiny).exit(1605, tiny)
    thread.call(1700, work).exit(8000, work)
    image.write(directory)
    child = Image(run=run, pid=200, start_ns=start_ns + 3000, forked=True)
    forked = child.symbol("forked")
    child.thread().open(0, forked).extended(0, FLOW_END, [2**63]).exit(4000, forked)
    child.write(directory)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [["start", "tiny"], ["start", "forked"]]),
        (["--min-duration=100ns"], [["main", "work"], ["main", "forked"]]),
        (["--max-slices=4"], [["start", "work"], ["start", "forked"]]),
        (["--pid=200"], []),
    ],
)
def test_arrows_join_the_nearest_slices_that_are_shown(tmp_path, suffix, flags, expected):
    write_arrows(tmp_path)
    assert Timeline(tmp_path, suffix, *flags).ask(ARROWS) == expected


def test_arrows_of_two_runs_stay_apart(tmp_path, suffix):
    write_arrows(tmp_path, "one")
    write_arrows(tmp_path, "two", 10**9 + 100)
    delays = Timeline(tmp_path, suffix, "--run=all").ask(
        """select b.ts - a.ts from flow join slice a on a.id = slice_out
           join slice b on b.id = slice_in order by 1"""
    )
    assert delays == [[600], [600], [2000], [2000]]


def test_greenlets(tmp_path, suffix):
    image = Image()
    main, hub, job = map(image.symbol, ["main", "hub", "job"])
    thread = image.thread("MainThread").call(0, main).switch(10, 0x7F00AB).call(12, hub)
    thread.switch(20, 2).call(22, job).exit(28, job).switch(30, 0).open(30, main).exit(50, main)
    image.write(tmp_path)
    calls, stacks, arguments = Timeline(tmp_path, suffix).ask(
        "select name, ts, dur, depth from slice where category = 'python' order by ts",
        "select name, ts, dur, depth from slice where category = 'greenlet' order by ts",
        ARGUMENTS,
    )
    assert calls == [["main", 0, 10, 0], ["hub", 12, 8, 0], ["job", 22, 6, 0], ["main", 30, 20, 0]]
    assert stacks == [
        ["greenlet 0x7f00ab", 10, 10, 0],
        ["greenlet 0x2", 20, 10, 0],
        ["main greenlet", 30, 20, 0],
    ]
    assert arguments_by_slice(arguments) == {"main": {"suspended": 1}, "hub": {"suspended": 1}}


def test_malformed_and_unknown_events_are_skipped(tmp_path, suffix):
    image = Image()
    main = image.symbol("main")
    thread = image.thread().call(0, main).line(1, 7)
    for event_type in [*range(1, 14), 200]:
        thread.extended(2, event_type)
    for event_type in (ARGUMENT, COUNTER):
        thread.extended(3, event_type, [main]).extended(3, event_type, [main, 1], detail=77)
    thread.exit(10, main)
    image.write(tmp_path)
    slices, counters, arguments = Timeline(tmp_path, suffix).ask(
        "select name, dur from slice", "select * from counter", ARGUMENTS
    )
    assert (slices, counters, arguments_by_slice(arguments)) == ([["main", 10]], [], {})


def test_losses_are_noted_in_the_timeline(tmp_path, suffix):
    image = Image()
    image.thread().call(0, image.symbol("main"))
    image.note(5, "the disk is full", loss=True)
    image.write(tmp_path, end=10)
    notes = Timeline(tmp_path, suffix).ask("select name from slice where category = 'pytrace'")
    assert sorted(notes) == [
        ["pytrace lacks some events: 'pytrace info' says why"],
        ["pytrace noted: the disk is full"],
    ]


@pytest.mark.parametrize("flags", [[], ["--max-slices=4"]])
def test_only_pairs_in_time_order_become_arrows(tmp_path, suffix, flags):
    image = Image()
    sender, receiver, idle = image.thread(), image.thread(), image.thread()
    paired, no_end, no_start, backwards, at_once, no_frame, no_next_frame, twice = range(1, 9)
    sender.extended(0, FLOW_START, [no_frame]).call(10, image.symbol("send"))
    for flow in (paired, no_end, backwards, at_once, no_next_frame, twice):
        sender.extended(500, FLOW_START, [flow])
    receiver.call(20, image.symbol("receive")).extended(499, FLOW_END, [backwards])
    receiver.extended(500, FLOW_END, [at_once])
    for flow in (paired, no_start, no_frame, twice, twice):
        receiver.extended(600, FLOW_END, [flow])
    idle.extended(700, FLOW_END, [no_next_frame])
    image.thread().call(800, image.symbol("unrelated"))
    image.write(tmp_path, end=1000)

    assert Timeline(tmp_path, suffix, *flags).ask(ARROWS) == [["send", "receive"]] * 2
    # Perfetto doesn't count a start without an end, so look in the file too.
    ends = [(e["ph"], int(e["id"], 16)) for e in Trace(tmp_path).events(*flags) if "id" in e]
    assert sorted(ends) == [("f", paired), ("f", twice), ("s", paired), ("s", twice)]
    for window in ("--from=550ns", "--to=550ns"):
        assert not [event for event in Trace(tmp_path).events(*flags, window) if "id" in event]


def test_arrows_keep_to_the_budget(tmp_path, suffix):
    image = Image()
    sender, receiver = (image.thread().call(0, image.symbol(name)) for name in ("send", "receive"))
    for flow in range(1, 3001):
        sender.extended(10 * flow, FLOW_START, [flow])
        receiver.extended(10 * flow + 5, FLOW_END, [flow])
    image.write(tmp_path, end=10**6)
    timeline = Timeline(tmp_path, suffix, "--max-slices=8000")
    assert timeline.ask("select count(*) from flow") == [[2000]]
    assert "left out 1,000 starts of arrows" in timeline.stderr
