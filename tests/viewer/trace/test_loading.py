"""Which files a command reads, and what it says about them."""

import shutil

import pytest

from support import VIEWER, pytrace, run
from support.synthetic import Image, file_header
from support.synthetic_calls import Call, figures, record, report


def write(directory, name="f", **options):
    return record(Image(**options), [Call(name, 0, 10)]).write(directory)


def test_info(tmp_path):
    image = Image(rank=2, argv=["/usr/bin/python", "app.py", "a b"], settings={"events": "calls"})
    path = record(image, [Call("f", 5, 10)], image.thread("main")).write(tmp_path, end=50)
    Image(pid=101, forked=True).write(tmp_path)
    info = report("info", path)
    assert report("info", tmp_path)["processes"] == info["processes"]
    (process,) = info.pop("processes")
    assert info == {
        "run": "run",
        "start_unix_ns": image.start_unix_ns,
        "duration_ns": 50,
        "events": 2,
        "bytes": path.stat().st_size,
        "event_cost_ns": None,
        "settings": {"events": "calls"},
        "lost_events": 0,
        "truncated": False,
        "notes": [],
        "kept_moments": [],
    }
    assert process == {
        "pid": 100,
        "ppid": 1,
        "name": "python app.py a b",
        "host": "host",
        "rank": 2,
        "argv": image.argv,
        "python": "3.13.0",
        "hook": None,
        "hook_reason": None,
        "hook_changed_ns": None,
        "complete": True,
        "running": False,
        "forked": False,
        "start_ns": 0,
        "end_ns": 50,
        "events": 2,
        "lost_events": 0,
        "file": str(path),
        "threads": [{"tid": 100, "name": "main", "events": 2}],
    }
    assert "/usr/bin/python app.py 'a b'" in pytrace("info", path).stdout


def test_the_default_trace(tmp_path):
    assert "no pytrace-* directory" in pytrace("info", cwd=tmp_path, status=1).stderr
    write(tmp_path / "pytrace-a", "new", start_ns=9 * 10**9)
    write(tmp_path / "pytrace-b", "old")
    write(tmp_path / "out-7", "named")
    (tmp_path / "pytrace-c").mkdir()
    assert list(figures("", cwd=tmp_path)) == ["new"]
    said = pytrace("summary", cwd=tmp_path).stderr
    assert "pytrace-a (python app.py, " in said
    assert "days ago" in said
    for output in ("out-7", "out-{pid}"):
        assert list(figures("", cwd=tmp_path, env={"PYTRACE_OUTPUT": output})) == ["named"]


def test_runs_are_not_added_up_unasked(tmp_path):
    write(tmp_path, "old", run="b")
    write(tmp_path, "old", run="b", pid=7, start_ns=9 * 10**9)
    write(tmp_path, "new", run="a", start_ns=5 * 10**9)
    assert figures("calls", tmp_path) == {"new": (1,)}
    assert "holds 2 runs" in pytrace("info", tmp_path).stderr
    assert figures("calls", tmp_path, "--run=b") == {"old": (2,)}
    assert figures("calls", tmp_path, "--run=all") == {"old": (2,), "new": (1,)}
    assert "one of: a, b" in pytrace("info", tmp_path, "--run=c", status=1).stderr


def test_a_file_counts_once(tmp_path):
    path = write(tmp_path / "a")
    (tmp_path / "link").symlink_to(path)
    shutil.copytree(path.parent, tmp_path / "copy")
    assert figures("calls", path, path.parent, tmp_path / "link", tmp_path / "copy") == {"f": (1,)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"#!/usr/bin/env python\nprint('hello')\n", "not a pytrace trace"),
        (file_header(major=3), "version 3.0"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    path = tmp_path / "bad.pytrace"
    if content is not None:
        path.write_bytes(content)
    done = pytrace("summary", path, status=1)
    assert str(path) in done.stderr
    assert cause in done.stderr
    assert not done.stdout


def test_a_bad_file_among_good_ones_is_damage(tmp_path):
    assert "has no *.pytrace" in pytrace("info", tmp_path, status=1).stderr
    write(tmp_path)
    (tmp_path / "run.host.7.0.pytrace").touch()
    assert figures("calls", tmp_path, status=3) == {"f": (1,)}


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ({"lost": 1200}, "1,200 events were lost"),
        ({"stopped": 10}, "stopped early"),
        ({"ending": "memory"}, "last events are missing"),
        ({}, "the disk is full"),
    ],
)
def test_every_command_says_what_was_lost(tmp_path, ending, words):
    image = record(Image(), [Call("f", 0, 10)], seal_every=2)
    if not ending:
        image.note(10, words, loss=True)
    path = image.write(tmp_path, **ending)
    assert words in pytrace("convert", path, "-o", "-").stderr
    for command in ("info", "summary", "check"):
        assert words in pytrace(command, path).stderr
        found = report(command, path)
        assert (found["truncated"], found["lost_events"]) == (True, ending.get("lost", 0))


def test_hosts_align_by_the_wall_clock_and_one_host_by_its_own(tmp_path):
    wall = 17 * 10**17
    write(tmp_path, host="a", pid=1, start_ns=9000, start_unix_ns=wall)
    write(tmp_path, host="a", pid=2, start_ns=9100, start_unix_ns=wall - 10**9)
    write(tmp_path, host="b", pid=3, start_ns=5, start_unix_ns=wall + 700)
    starts = {p["pid"]: p["start_ns"] for p in report("info", tmp_path)["processes"]}
    assert starts == {1: 0, 2: 100, 3: 700}


def test_many_processes_and_threads_need_few_descriptors(tmp_path):
    for pid in range(1, 1024):
        write(tmp_path, pid=pid)
    image = Image(pid=5000)
    symbol = image.symbol("f")
    for _ in range(10_000):
        image.thread().call(0, symbol).exit(10, symbol)
    image.write(tmp_path)
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", VIEWER]
    assert "11,023" in run(*limited, "summary", "--jobs=64", tmp_path).stdout
    assert run(*limited, "convert", "-o-", tmp_path).stdout.count('"ph":"X"') == 11_023


def test_a_cut_trace_is_never_taken_for_whole(tmp_path):
    path = record(Image(), [Call("f", 0, 10), Call("f", 20, 30)], seal_every=1).write(tmp_path)
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        assert pytrace("summary", path, status=(1, 3)).stderr
