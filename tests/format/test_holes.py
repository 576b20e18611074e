"""In a file that may be trimmed, zeros stand for discarded chunks."""

import os

import pytest
from meddling import summaries_while

from support import pytrace
from support.synthetic import END_RECORD, Image, pack, record
from support.traces import Trace
from support.trimmed import ticking


def zeroed(data, chunks, part_of_last=None):
    for chunk in chunks:
        size = part_of_last if chunk is chunks[-1] and part_of_last else len(chunk)
        data = data.replace(chunk, bytes(size) + chunk[size:])
    return data


@pytest.mark.parametrize("ending", ["clean", "killed"])
@pytest.mark.parametrize("part_of_last", [None, 1, 5, 60, 105])
def test_the_newest_part_reads_as_sound(tmp_path, ending, part_of_last):
    image = ticking()
    path = image.write(tmp_path, ending=ending)
    path.write_bytes(zeroed(path.read_bytes(), image.chunks()[:4], part_of_last))
    for command in (["info"], ["check"], ["summary"], ["convert", "-o-"]):
        (said,) = pytrace(*command, path).stderr.splitlines()
        assert "only the newest part of the run was kept" in said
        assert "from 4.00 us on" in said.replace("µ", "u")
    rows, info = Trace(path).rows(), Trace(path).info()
    assert (rows["tick"]["calls"], rows["tick"]["total_ns"]) == (6, 60)
    assert (rows["main"]["calls"], rows["main"]["total_ns"]) == (0, 5010)
    assert Trace(path).rows("--from=8us")["tick"]["calls"] == 2
    assert (info["truncated"], info["lost_events"], info["duration_ns"]) == (True, 0, 9010)


def test_a_terabyte_of_hole_is_not_read(tmp_path):
    image = ticking()
    path = image.write(tmp_path)
    before, after = path.read_bytes()[:-56].split(image.chunks()[0])
    with open(path, "wb") as file:
        file.write(before)
        file.seek(2**40, os.SEEK_CUR)
        file.write(after)
        file.write(record(END_RECORD, pack("Q", [file.tell(), image.start_ns + 9010, 0, 0])))
    assert Trace(path).rows()["tick"]["calls"] == 9
    assert Trace(path).info()["bytes"] == len(before + after) + 56


def test_nothing_is_said_before_anything_is_discarded(tmp_path):
    path = ticking().write(tmp_path)
    assert not pytrace("check", path).stderr
    assert not Trace(path).info()["truncated"]


def test_damage_is_still_damage(tmp_path):
    image = ticking()
    chunks, path = image.chunks(), image.write(tmp_path)
    trimmed = zeroed(path.read_bytes(), chunks[:2])
    for changed in (b"", b"?" + chunks[5][1:], chunks[5][:-1] + b"?"):
        path.write_bytes(trimmed.replace(chunks[5], changed))
        pytrace("check", path, status=3)
    plain = ticking(kind=Image).write(tmp_path)
    plain.write_bytes(zeroed(plain.read_bytes(), chunks[:2]))
    pytrace("check", plain, status=3)


@pytest.mark.unsanitized
@pytest.mark.parametrize("part_of_last", [None, 3])
def test_chunks_may_go_at_any_moment(tmp_path, part_of_last):
    image = ticking(5)
    path = image.write(tmp_path / "trace")
    (tmp_path / "later").write_bytes(zeroed(path.read_bytes(), image.chunks()[:3], part_of_last))
    command, counts = f"dd status=none conv=notrunc if=../later of={path.name}", set()
    for rows, truncated, said in summaries_while(command, path.parent, tmp_path):
        counts.add(rows["tick"]["calls"])
        assert rows["tick"]["total_ns"] == 10 * rows["tick"]["calls"]
        assert truncated == bool(said) == (rows["tick"]["calls"] < 5)
    assert counts == {2, 3, 4, 5}
