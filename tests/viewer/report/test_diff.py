"""`diff`, and its gate."""

import itertools

import pytest

from support import pytrace
from support.synthetic import Image
from support.synthetic_calls import report


def write(directory, lengths, file="/app/app.py", line=1, muted=(), **options):
    """`lengths` has, for each "module.name", the duration of each of its calls."""
    image, now = Image(**options), 0
    thread = image.thread()
    for full_name, durations in lengths.items():
        module, _, name = full_name.rpartition(".")
        symbol = image.symbol(name, module or "app", file, line)
        for duration in durations:
            thread.call(now, symbol).exit(now + duration, symbol)
            now += duration
        if name in muted:
            image.mute(now, symbol)
    image.write(directory)
    return directory


def test_functions_match_by_module_and_name(tmp_path):
    before = write(tmp_path / "a", {"f": [100], "lib.f": [400], "gone": [50]})
    after = {"f": [150, 150], "lib.f": [100], "new": [20]}
    after = write(tmp_path / "b", after, file="/moved/app.py", line=9)
    keys = ("module", "name", "status", "before_self_ns", "after_self_ns", "self_change")
    result = report("diff", before, after)
    assert [tuple(row[key] for key in keys) for row in result["functions"]] == [
        ("lib", "f", "both", 400, 100, -0.75),
        ("app", "f", "both", 100, 300, 2),
        ("app", "gone", "removed", 50, 0, -1),
        ("app", "new", "added", 0, 20, None),
    ]
    assert (result["before"]["total_ns"], result["after"]["total_ns"]) == (550, 420)
    assert (
        report("diff", before, after, "--sort=calls", "--top=1")["functions"][0]["after_calls"] == 2
    )
    lines = [" ".join(line.split()) for line in pytrace("diff", before, after).stdout.splitlines()]
    assert lines[2] == "+200 ns +200.0% 100 ns 300 ns 2 +100.0% f /moved/app.py:9"
    assert "Time: 550 ns before, 420 ns after (-23.6%)." in lines


@pytest.mark.parametrize(
    ("after", "flags", "blamed"),
    [
        ({"big": [9900], "part": [1100], "speck": [10]}, "", []),
        ({"big": [8000], "part": [1500], "speck": [10]}, "", ["app.part"]),
        ({"big": [9000], "part": [1000], "speck": [50]}, "", []),
        ({"big": [9000], "part": [1000], "speck": [50]}, "--noise 0", ["app.speck"]),
        ({"big": [9000], "part": [1000], "new": [500]}, "", []),
        ({"big": [9000], "part": [1000], "new": [5000]}, "", ["the whole run"]),
        ({"big": [9000], "part": [500, 500]}, "--gate calls", ["app.part"]),
        ({"big": [20000], "part": [1000]}, "", ["the whole run", "app.big"]),
        ({"big": [20000], "part": [1000]}, "--exclude big", []),
    ],
)
def test_the_gate(tmp_path, after, flags, blamed):
    before = write(tmp_path / "a", {"big": [9000], "part": [1000], "speck": [10]})
    args = (before, write(tmp_path / "b", after), "--fail-above", "10%", *flags.split())
    status = 4 if blamed else 0
    said = pytrace("diff", *args, status=status).stderr
    assert [line.split(": ")[1] for line in said.splitlines()] == blamed
    assert report("diff", *args, status=status)["failed"] == bool(blamed)


def test_a_muted_function_s_lower_bound_trips_nothing(tmp_path):
    before = write(tmp_path / "a", {"big": [9000], "hot": [100]}, muted=["hot"])
    after = write(tmp_path / "b", {"big": [8000], "hot": [1000]})
    assert "~ hot" in pytrace("diff", before, after, "--fail-above", "10%").stdout


def test_a_gate_with_nothing_to_compare_fails(tmp_path):
    trace = write(tmp_path, {"f": [1]})
    done = pytrace("diff", trace, trace, "--fail-above=10%", "--include=typo", status=1)
    assert "nothing to compare" in done.stderr


@pytest.mark.parametrize("cut", [0, 1])
def test_a_gate_can_t_pass_with_events_missing(tmp_path, cut):
    for side in range(2):
        image = Image()
        symbol = image.symbol("f")
        image.thread().call(0, symbol).exit(10, symbol)
        image.write(tmp_path / str(side), lost=1000 * (side == cut))
    done = pytrace("diff", "0", "1", "--fail-above=10%", cwd=tmp_path, status=1)
    assert f"events are missing from the {('earlier', 'later')[cut]} run" in done.stderr


def test_unlike_settings_are_named(tmp_path):
    before = write(tmp_path / "a", {"f": [1]}, settings={"events": "calls", "event_cost_ns": "9"})
    settings = {"events": "calls,c", "event_cost_ns": "11", "throttle": "1"}
    after = write(tmp_path / "b", {"f": [1]}, settings=settings, python="3.14.0")
    assert [line.split(": ")[2] for line in pytrace("diff", before, after).stderr.splitlines()] == [
        "events was calls, and is now calls,c",
        "throttle was unset, and is now 1",
        "Python was 3.13.0, and is now 3.14.0",
    ]


def test_two_runs_of_one_directory(tmp_path):
    for length, run in zip(itertools.count(10, 10), ("old", "new")):
        write(tmp_path, {"f": [length]}, run=run)
    assert (
        report("diff", tmp_path, tmp_path, "--run", "old,new")["functions"][0]["self_change"] == 1
    )
    assert "two traces" in pytrace("diff", tmp_path, status=2).stderr
