"""Whatever drops a slice drops its arguments with it."""

import pytest

from support import Trace, perfetto, pytrace
from support.synthetic import Image

ARGUMENT, INSTANT = 3, 4
KEYS = ("of_outer", "of_quick", "of_mark", "of_outer_too")


@pytest.fixture
def directory(tmp_path):
    image = Image()
    outer, quick = (image.symbol(name, kind="span") for name in ("outer", "quick"))
    label = {name: image.symbol(name, "", "", 0, "label") for name in ("mark", *KEYS)}
    thread = image.thread().call(0, outer).extended(1, ARGUMENT, [label["of_outer"], 1])
    thread.call(5000, quick).extended(5001, ARGUMENT, [label["of_quick"], 2])
    thread.extended(5003, INSTANT, [label["mark"]]).extended(5005, ARGUMENT, [label["of_mark"], 3])
    thread.exit(5010, quick).extended(5020, ARGUMENT, [label["of_outer_too"], 4])
    for start in range(6000, 9000, 100):
        thread.call(start, quick).extended(start, ARGUMENT, [label["of_quick"], 2])
        thread.exit(start + 1, quick)
    slow = image.symbol("slow")
    for start in range(10_000, 19_000, 1000):
        thread.call(start, slow).exit(start + 900, slow)
    thread.exit(20_000, outer)
    image.write(tmp_path / "t")
    return tmp_path / "t"


def in_chrome(directory, flags):
    events = Trace(directory).events(*flags)
    return {(e["name"], key) for e in events for key in e.get("args", ()) if key in KEYS}


def in_perfetto(directory, flags):
    path = directory.with_suffix(".pftrace")
    pytrace("convert", directory, "-o", path, *flags)
    (rows,) = perfetto.query(path, "select name, key from slice join args using (arg_set_id)")
    pairs = ((name, key.rpartition(".")[2]) for name, key in rows)
    return {(name, key) for name, key in pairs if key in KEYS}


WITHOUT_QUICK = {("outer", "of_outer"), ("outer", "of_outer_too"), ("mark", "of_mark")}


@pytest.mark.parametrize("read", [in_chrome, pytest.param(in_perfetto, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), {*WITHOUT_QUICK, ("quick", "of_quick")}),
        (("--min-duration=100ns",), WITHOUT_QUICK),
        (("--max-slices=10",), WITHOUT_QUICK),
        (("--exclude=quick",), WITHOUT_QUICK),
        (("--max-depth=1",), WITHOUT_QUICK),
        (("--exclude=outer",), {("quick", "of_quick"), ("mark", "of_mark")}),
        (("--from=5004ns", "--to=5500ns"), {("outer", "of_outer_too")}),
    ],
)
def test_each_argument_stays_with_its_owner(directory, read, flags, expected):
    assert read(directory, flags) == expected
