"""Hosts with unrelated clocks and clashing pids share one time axis."""

import json
import random
import shutil

import pytest

from support import VIEWER, need, pytrace, run
from support.synthetic import Image
from support.traces import Trace

SECOND, WALL = 10**9, 17 * 10**17
TICKS = range(0, 3600 * SECOND, 10 * SECOND)
TICK_NS = 400_000_000


def write_host(directory, host, start_ns, own_time=lambda true: true, wall_error=lambda true: 0):
    """A call at each of TICKS, in true time. Some span two chunks."""
    image = Image(host=host, start_ns=start_ns, start_unix_ns=WALL, unit_ns=8)
    thread, tick = image.thread(), image.symbol(host)
    for number, true in enumerate(TICKS):
        thread.call(own_time(true) // 8 * 8, tick)
        anchor = true
        if number % 3 == 1:
            thread.seal(start_unix_ns=WALL + anchor + wall_error(anchor))
            anchor += TICK_NS
        thread.exit(own_time(true + TICK_NS) // 8 * 8, tick)
        thread.seal(start_unix_ns=WALL + anchor + wall_error(anchor))
    image.write(directory)


def slices(directory, name, *flags):
    events = [event for event in Trace(directory).events(*flags) if event.get("name") == name]
    return [(round(event["ts"] * 1000), round(event["dur"] * 1000)) for event in events]


def assert_on_time(found, start_error, duration_error):
    assert len(found) == len(TICKS)
    assert max(abs(start - true) for (start, _), true in zip(found, TICKS)) <= start_error
    assert max(abs(duration - TICK_NS) for _, duration in found) <= duration_error


@pytest.mark.parametrize("parts_per_million", [-450, 30, 450])
def test_drift_is_followed(tmp_path, parts_per_million):
    """Left alone, it would come to between 0.1 and 1.6 s."""
    write_host(tmp_path, "a", 5 * SECOND)
    write_host(tmp_path, "b", 10**15, lambda true: true + true * parts_per_million // 10**6)
    assert_on_time(slices(tmp_path, "a"), 0, 0)
    assert_on_time(slices(tmp_path, "b"), 20_000, 200_000)
    window = slices(tmp_path, "b", "--from=3000.1s", "--to=3000.2s")
    assert window == [(3000_100_000_000, 100_000_000)]
    assert not pytrace("summary", tmp_path).stderr


@pytest.mark.parametrize("step", [-3600 * SECOND, -SECOND // 20, SECOND // 20, 3600 * SECOND])
def test_a_step_changes_no_duration(tmp_path, step):
    write_host(tmp_path, "a", 5 * SECOND)
    write_host(tmp_path, "b", 10**15, wall_error=lambda true: step * (true > 1000 * SECOND))
    assert_on_time(slices(tmp_path, "b"), 0, 0)
    assert "the wall clock of b stepped by " in pytrace("summary", tmp_path).stderr


def test_drift_is_followed_on_both_sides_of_a_step(tmp_path):
    write_host(tmp_path, "a", 5 * SECOND)
    write_host(
        *(tmp_path, "b", 10**15),
        lambda true: true + true // 10_000,
        lambda true: -60 * SECOND * (true > 1000 * SECOND),
    )
    assert_on_time(slices(tmp_path, "b"), 3_100_000, 100_000)  # the drift of three intervals


def test_badly_read_anchors_are_no_drift(tmp_path):
    rng = random.Random(1)
    interrupted = set(TICKS[5:-5:7])

    def error(true):
        return rng.randrange(3000) + 4_000_000 * (true in interrupted)

    write_host(tmp_path, "a", 5 * SECOND)
    write_host(tmp_path, "b", 10**15, wall_error=error)
    assert_on_time(slices(tmp_path, "b"), 3000, 0)


def test_one_host_keeps_its_own_time(tmp_path):
    write_host(tmp_path, "a", 5 * SECOND, wall_error=lambda true: true // 10_000)
    assert_on_time(slices(tmp_path, "a"), 0, 0)


STAMPS = """
import json, os, time
def mark(): return time.time_ns()
before = time.time_ns()
print(json.dumps([os.getpid(), time.monotonic_ns(), before, mark(), time.time_ns()]))
"""


def run_on_host(python, home, host, rank, uptime):
    """As one task of a Slurm step, in namespaces of its own."""
    namespaces = ("--map-root-user", "--uts", "--pid", "--fork", "--time", f"--monotonic={uptime}")
    if run(need("unshare"), *namespaces, "true", status=None).returncode:
        pytest.skip("this system allows no user and time namespaces")
    home.mkdir()
    rename = f"import os, socket, sys; socket.sethostname({host!r})"
    done = run(
        *(
            "unshare",
            *namespaces,
            python.path,
            "-c",
            rename + "; os.execv(sys.argv[1], sys.argv[1:])",
        ),
        *(VIEWER, "run", "--", python.path, "-S", "-c", STAMPS),
        cwd=home,
        env={"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank},
    )
    return json.loads(done.stdout)


def test_real_namespaces_line_up_when_copied_together(one_python, tmp_path):
    hosts, stamps, gathered = "abc", [], tmp_path / "gathered"
    for rank, (host, uptime) in enumerate(zip(hosts, [9_000_000, 0, 50_000])):
        stamps.append(run_on_host(one_python, tmp_path / str(rank), host, rank, uptime))
        shutil.copytree(tmp_path / str(rank) / "pytrace-slurm-9-0", gathered / str(rank))
    assert {pid for pid, *_ in stamps} == {1}
    assert stamps[0][1] - stamps[1][1] > 8_000_000 * SECOND
    info = Trace(gathered).info()
    assert [(p["rank"], p["host"], p["pid"]) for p in info["processes"]] == [
        (rank, host, 1) for rank, host in enumerate(hosts)
    ]
    found = slices(gathered, "mark")
    assert len(found) == 3
    slack = 20_000_000  # for a thread that was interrupted while it read an anchor
    for (start, duration), (_, _, before, within, after) in zip(found, stamps):
        unix = info["start_unix_ns"] + start
        assert before - slack <= unix <= within + slack
        assert within - slack <= unix + duration <= after + slack


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("chunks_per_part", [0, 1])
def test_a_thousand_killed_ranks_need_few_descriptors_and_little_memory(tmp_path, chunks_per_part):
    image = Image(slot_size=4096, chunks_per_part=chunks_per_part)
    thread = image.thread()
    for number in range(500):
        symbol = image.symbol(f"f{number}")
        thread.call(10 * number, symbol).exit(10 * number + 5, symbol)
    for image.rank in range(1024):
        image.host, image.pid = f"node{image.rank // 8}", 100 + image.rank % 8
        image.stem = f"run.{image.host}.{image.pid}.0"
        image.write(tmp_path / image.host, ending="killed")
    limited = ["sh", "-c", 'ulimit -n 256 && ulimit -d 488000 && exec "$@"', "sh", VIEWER]
    summary = json.loads(run(*limited, "summary", "--format=json", "--jobs=64", tmp_path).stdout)
    assert [row["calls"] for row in summary["functions"]] == [1024] * 500
    converted = run(*limited, "convert", "-o-", "--include=f7", tmp_path).stdout
    assert converted.count('"ph":"X"') == 1024
