"""A flight recorder deletes its oldest parts and the files of ended processes, also under a reader.
That is no damage, but it is never silent."""

import json

import pytest
from concurrent_changes import summaries_while

from support import Trace, decoder, pytrace
from support.trimmed import ticking

KEPT = "only the newest part of the run was kept"


def part(path, number):
    return path.with_suffix(f".{number}.part")


def read(directory, status=0):
    done = pytrace("summary", "--format=json", directory, status=status)
    summary = json.loads(done.stdout)
    assert summary["truncated"] == bool(done.stderr)
    return {row["name"]: row for row in summary["functions"]}, done.stderr


@pytest.mark.parametrize("ending", ["clean", "killed"])
@pytest.mark.parametrize("gone", [0, 1, 9, 12])
def test_the_oldest_parts_may_be_gone(tmp_path, ending, gone):
    path = ticking(12).write(tmp_path, ending)
    for number in range(gone):
        part(path, number).unlink()
    rows, said = read(tmp_path)
    if gone == 12:
        assert not rows
        assert KEPT in said or ending == "killed"
        return
    assert (KEPT in said) == bool(gone)
    assert (rows["tick"]["calls"], rows["main"]["calls"]) == (12 - gone, not gone)
    assert rows["main"]["total_ns"] == 1000 * (11 - gone) + 10
    assert decoder.totals_of_rows(rows.values()) == decoder.totals(decoder.read_directory(tmp_path))
    assert Trace(tmp_path).info()["bytes"] == sum(
        file.stat().st_size for file in tmp_path.iterdir()
    )


@pytest.mark.parametrize("depth", [1, 2, 508])
def test_a_slot_states_its_stack(tmp_path, depth):
    image = ticking(1)
    thread, deep = image.threads[0], image.symbol("deep")
    for _ in range(depth - 1):
        thread.call(100, deep)
    thread.seal().state_stack(200).call(200, image.symbol("last")).line(300, 1)
    image.write(tmp_path, "killed")
    for file in tmp_path.glob("*.part"):
        file.unlink()
    rows, said = read(tmp_path)
    assert KEPT in said
    assert (rows["main"]["total_ns"], rows["last"]["total_ns"]) == (100, 100)
    assert sum(row["unfinished"] for row in rows.values()) == depth + 1
    assert decoder.totals_of_rows(rows.values()) == decoder.totals(decoder.read_directory(tmp_path))


def test_a_stale_slot_does_not_stand_for_its_discarded_chunk(tmp_path):
    """As when the process goes on, and discards, just after its buffer was copied."""
    image = ticking(1)
    thread, tick = image.threads[0], 2
    live = thread.call(1000, tick).image.write(tmp_path, "killed").with_suffix(".live")
    stale = live.read_bytes()
    thread.exit(1010, tick).seal().call(2000, tick).exit(2010, tick).seal()
    path = image.write(tmp_path, "killed")
    live.write_bytes(stale)
    for number in range(2):
        part(path, number).unlink()
    rows, _ = read(tmp_path)
    assert (rows["tick"]["calls"], rows["tick"]["total_ns"]) == (1, 10)


@pytest.mark.parametrize("ending", ["clean", "killed"])
def test_a_process_tells_that_it_discarded_another(tmp_path, ending):
    image = ticking(2)
    image.entry(9, [image.start_ns])
    image.write(tmp_path, ending)
    assert KEPT in read(tmp_path)[1]


def test_a_worker_with_no_events_may_be_all_that_is_left(tmp_path):
    ticking(2, forked=True).write(tmp_path)
    for file in tmp_path.glob("*.part"):
        file.unlink()
    assert pytrace("summary", tmp_path).stdout == "No calls.\n"
    assert [process["pid"] for process in Trace(tmp_path).info()["processes"]] == [100]


@pytest.mark.parametrize("number", [1, 3, 4])
def test_a_hole_is_damage(tmp_path, number):
    path = ticking(5).write(tmp_path)
    part(path, number).unlink()
    rows, said = read(tmp_path, status=3)
    assert rows["tick"]["calls"] == 4
    assert said.startswith(f"pytrace: {part(path, number)}: the file is missing")
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("ending", "number", "status"), [("clean", 0, 3), ("clean", 1, 3), ("killed", 1, 0)]
)
def test_a_part_that_is_cut_short(tmp_path, ending, number, status):
    file = part(ticking(4, chunks_per_part=2).write(tmp_path, ending), number)
    whole = file.read_bytes()
    ends = [record.offset + record.size for record in decoder.records(whole)]
    for size in sorted({*range(0, len(whole), 7), 24, ends[0], len(whole) - 1}):
        file.write_bytes(whole[:size])
        rows, _ = read(tmp_path, status)
        assert rows["tick"]["calls"] == 2 + (size >= ends[0])


def test_a_flipped_bit_in_a_part_is_found(tmp_path):
    file = part(ticking(3).write(tmp_path), 1)
    whole = file.read_bytes()
    for at in range(0, len(whole), 3):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        assert read(tmp_path, status=3)[0]["tick"]["calls"] == 2 + (at < 24)


def test_parts_are_found_without_the_process_record(tmp_path):
    path = ticking(3).write(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[:50] + b"?" + whole[51:])
    assert read(tmp_path, status=3)[0]["tick"]["calls"] == 3


@pytest.mark.unsanitized
@pytest.mark.parametrize("ending", ["clean", "killed"])
def test_a_process_may_go_at_any_moment(tmp_path, ending):
    ticking(3, pid=1).write(tmp_path / "trace")
    ticking(2, pid=2).write(tmp_path / "trace", ending=ending)
    counts = set()
    for rows, truncated, said in summaries_while("rm run.host.2.*", tmp_path / "trace", tmp_path):
        counts.add(rows["tick"]["calls"])
        assert truncated == bool(said) == (rows["tick"]["calls"] < 5)
    assert counts == {3, 4, 5}


@pytest.mark.unsanitized
@pytest.mark.parametrize("gone", ["[01]", "[0-3]"])
def test_the_writer_may_go_on_at_any_moment(tmp_path, gone):
    """It adds two parts with a new name in them, and discards some or all of the first four."""
    image = ticking(4)
    image.write(tmp_path / "trace", "killed")
    late = image.symbol("late")
    image.threads[0].call(5000, late).exit(5010, late).seal().line(6000, 1).seal()
    image.write(tmp_path / "next", "killed")
    command = f"cp ../next/*.pytrace ../next/*.[45].part ../next/*.live . && rm *.{gone}.part"
    seen = set()
    for rows, truncated, _ in summaries_while(command, tmp_path / "trace", tmp_path):
        calls = {name: row["calls"] for name, row in rows.items()}
        assert truncated == (calls.get("tick", 0) < 4)
        seen |= calls.keys()
    assert seen == {"main", "tick", "late"}
