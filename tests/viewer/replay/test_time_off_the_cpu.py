"""The time that a thread was off the CPU becomes waits in the right frames."""

import random

import pytest

from support.synthetic import WITH_WAITS, Image
from support.synthetic_calls import figures, report

US = 1000


def off_cpu(thread, time, microseconds, gaps, preempted=False):
    return thread.extended(time * US, 16, [microseconds, gaps], int(preempted))


def waited(path, *flags):
    """Each function's own wait, in microseconds, if it has one."""
    return {name: ns / US for name, (ns,) in figures("wait_ns", path, *flags).items() if ns}


@pytest.fixture
def image():
    return Image(settings=WITH_WAITS)


def short_and_long(image, cause=None, kind="python"):
    """`short` takes 100 us, and `long` 500 us. Gives a function that adds the one measurement."""
    main, long = image.symbol("main"), image.symbol("long")
    short = image.symbol("short", kind=kind)
    thread = image.thread().call(0, main).call(10 * US, short)
    if cause:
        thread.wait(110 * US, 100 * US, cause)
    thread.exit(110 * US, short).call(120 * US, long)

    def finish(directory, microseconds, preempted=False):
        off_cpu(thread, 620, microseconds, 4 + bool(cause), preempted)
        thread.exit(620 * US, long).exit(700 * US, main)
        return image.write(directory)

    return finish


@pytest.mark.parametrize(
    ("cause", "off", "preempted", "expected"),
    [
        (None, 300, False, {"long": 300}),
        (None, 550, False, {"long": 500, "short": 50}),
        (None, 9999, False, {"long": 500, "short": 100, "main": 20}),
        ("sleep", 80, False, {"short": 80}),
        ("sleep", 300, False, {"short": 100, "long": 200}),
        ("socket", 300, True, {"long": 300}),
        ("file", 300, False, {"long": 300}),
        ("file", 0, False, {}),
    ],
)
def test_known_waits_come_first_and_then_the_longest_gaps(
    image, tmp_path, cause, off, preempted, expected
):
    assert waited(short_and_long(image, cause)(tmp_path, off, preempted)) == expected


def test_what_the_recorded_waits_leave_over_was_spent_waiting_for_a_core(image, tmp_path):
    waits = report("waits", short_and_long(image, "sleep")(tmp_path, 300, 2))["waits"]
    assert {(w["name"], w["what"], w["target"]): w["total_ns"] for w in waits} == {
        ("short", "sleep", None): 100 * US,
        ("long", "other", "a free core"): 200 * US,
    }


def test_a_preemption_just_after_a_long_copy_is_not_charged_to_it(image, tmp_path):
    main = image.symbol("main")
    thread = image.thread().call(0, main).extended(9000 * US, 1, [4000 * US], 1)  # a pause
    off_cpu(thread, 9000, 3950, 2, preempted=True).wait(9000 * US, 5000 * US, "file")
    assert waited(thread.exit(9000 * US, main).image.write(tmp_path)) == {}


def test_a_wait_for_the_gil_is_a_known_wait(image, tmp_path):
    path = short_and_long(image, kind="gil")(tmp_path, 300)
    waits = report("waits", path)["waits"]
    assert {w["what"]: w["total_ns"] for w in waits} == {"gil": 100 * US, "other": 200 * US}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--exclude=long"], {"short": 100, "main": 200}),
        (["--max-depth=1"], {"main": 300}),
        (["--min-duration=200us"], {"main": 100, "long": 200}),
        (["--to=60us"], {"short": 50}),
        (["--from=30us", "--to=60us"], {"short": 30}),
        (["--from=60us", "--to=370us"], {"short": 50, "long": 100}),
        (["--from=370us"], {"long": 100}),
    ],
)
def test_the_selection(image, tmp_path, flags, expected):
    assert waited(short_and_long(image, "sleep")(tmp_path, 300), *flags) == expected


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], 900), (["--to=300us"], 300), (["--from=200us", "--to=300us"], 100), (["--from=1ms"], 0)],
)
def test_a_wait_between_two_chunks(image, tmp_path, recorded, flags, expected):
    main = image.symbol("main")
    thread = image.thread().call(0, main).seal().pause(1000 * US, 100 * US)
    off_cpu(thread, 1000, 900, 2)
    if recorded:
        thread.wait(1000 * US, 900 * US)
    path = thread.exit(1100 * US, main).image.write(tmp_path)
    assert waited(path, *flags).get("main", 0) == expected


def test_time_off_the_cpu_in_a_pause_is_the_tracers(image, tmp_path):
    main = image.symbol("main")
    thread = image.thread().call(0, main).extended(800 * US, 1, [700 * US], detail=1)
    off_cpu(thread, 900, 650, 2).exit(900 * US, main)
    assert figures("self_ns wait_ns", image.write(tmp_path)) == {"main": (200 * US, 0)}


@pytest.mark.parametrize(("flags", "expected"), [([], 800), (["--to=500us"], 400)])
def test_the_gap_before_the_exit(image, tmp_path, flags, expected):
    image.thread().call(0, image.symbol("main"))
    image.entry(14, [1, 800 * US])
    assert waited(image.write(tmp_path, end=1000 * US), *flags) == {"main": expected}


def random_trace(directory, seed):
    """Claims more time off the CPU, more gaps and longer waits than there can have been."""
    chance = random.Random(seed)
    image = Image(settings={**WITH_WAITS, "event_cost_ns": "40"})
    symbols = [image.symbol(f"f{number}") for number in range(6)]
    for _ in range(4):
        thread, stack, now = image.thread(), [], 0
        for _ in range(600):
            now += chance.choice([0, 50, 5 * US, 200 * US])
            big = chance.choice([0, 3, 100, 10**5, 2**64 - 1])
            step = chance.randrange(9)
            if step < 3:
                stack.append(chance.choice(symbols))
                thread.call(now, stack[-1])
            elif step < 5 and stack:
                thread.exit(now, stack.pop())
            elif step == 5:
                thread.wait(now, big, chance.choice(["sleep", "file"]))
            elif step == 6:
                thread.extended(
                    now, 16, [big, chance.choice([0, 1, 5, 2**63])], chance.randrange(2)
                )
            elif step == 7:
                thread.extended(now, 1, [big], chance.randrange(2))
            elif chance.random() < 0.2:
                thread.seal()
    return image.write(directory)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("flags", [[], ["--from=7ms", "--to=19ms"], ["--exclude=f1,f2"]])
def test_waits_fit_in_their_frames_for_any_number_of_jobs(tmp_path, seed, flags):
    path = random_trace(tmp_path, seed)
    keys = "wait_ns cpu_ns self_ns corrected_self_ns"
    rows = figures(keys, path, "--jobs=1", *flags)
    assert rows == figures(keys, path, "--jobs=3", *flags)
    assert sum(row[0] for row in rows.values()) > 0
    for wait, cpu, self_ns, corrected in rows.values():
        assert wait + cpu == self_ns
        assert wait <= corrected <= self_ns
