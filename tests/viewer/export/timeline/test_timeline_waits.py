"""Waits in both timeline formats, as real Perfetto reads them."""

from support.synthetic import WITH_WAITS, Image
from support.timelines import ARGUMENTS, Timeline, arguments_by_slice, both_formats

pytestmark = both_formats

MS = 10**6
WAITS = """select s.name, p.name, s.ts, s.dur from slice s left join slice p on p.id = s.parent_id
           where s.category = 'wait' order by s.ts"""


def test_waits_are_drawn_inside_their_calls(tmp_path, suffix):
    image = Image(settings=WITH_WAITS)
    main, query = image.symbol("main"), image.symbol("query")
    worker = image.symbol("_worker", file="/lib/concurrent/futures/thread.py", group="stdlib")
    thread = image.thread().call(0, main).call(10, query).wait(500, 400, "poll", 'd"b:5432')
    thread.exit(600, query).wait(900, 800, "sleep")  # It claims to begin before `query` ends.
    thread.wait(5 * MS, 3 * MS, "other").wait(100 * MS, 90 * MS, "other").exit(101 * MS, main)
    image.thread().call(0, worker).wait(1000, 300, "lock").exit(2000, worker)
    image.write(tmp_path)

    waits, arguments = Timeline(tmp_path, suffix).ask(WAITS, ARGUMENTS)
    assert waits == [
        ['wait: poll d"b:5432', "query", 100, 400],
        ["wait: sleep", "main", 600, 300],
        ["idle: lock", "_worker", 700, 300],
        ["wait: other", "main", 10 * MS, 90 * MS],
    ]
    described = arguments_by_slice(arguments)['wait: poll d"b:5432']
    assert described == {"what": "poll", "target": 'd"b:5432', "off_cpu_ns": 400}


def test_waits_share_the_budget_with_calls(tmp_path, suffix):
    image = Image(settings=WITH_WAITS)
    main, step = image.symbol("main"), image.symbol("step")
    thread = image.thread().call(0, main)
    for number in range(1, 51):
        start = 10_000 * number
        thread.call(start, step).wait(start + 100 * number + 10, 100 * number)
        thread.exit(start + 100 * number + 20, step)
    thread.exit(MS, main)
    image.write(tmp_path)

    waits = Timeline(tmp_path, suffix, "--max-slices=7").ask(WAITS)
    assert [(parent, duration) for _, parent, _, duration in waits] == [
        ("step", 4800),
        ("step", 4900),
        ("step", 5000),
    ]


def test_a_wait_is_drawn_before_the_pause_that_made_room_for_its_event(tmp_path, suffix):
    image = Image(settings=WITH_WAITS)
    main = image.symbol("main")
    thread = image.thread().call(0, main).seal()
    thread.pause(1000, 200).wait(1000, 700).exit(2000, main)
    image.write(tmp_path)

    slices = Timeline(tmp_path, suffix).ask("select name, ts, dur, depth from slice order by ts")
    assert slices == [
        ["main", 0, 2000, 0],
        ["wait: sleep", 100, 700, 1],
        ["tracer pause", 800, 200, 1],
    ]
