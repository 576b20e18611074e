"""importlib's own frames are folded into the import slices."""

import random

import pytest

from support import pytrace
from support.synthetic import Image
from support.synthetic_calls import figures, report

FROZEN = ["importlib._bootstrap", "importlib._bootstrap_external", "zipimport"]


def machinery(image):
    return [image.symbol(name, name, f"<frozen {name}>", group="stdlib") for name in FROZEN]


def one_import(directory, kind):
    image = Image()
    find, read, unzip = machinery(image)
    main, body = image.symbol("main"), image.symbol("body")
    imported = image.symbol("import m", "m", "", kind=kind)
    thread = image.thread().call(0, main).call(10, imported).call(12, find)
    thread.call(15, unzip).exit(20, unzip).call(20, read).call(30, body).exit(70, body)
    thread.exit(75, read).exit(80, find).exit(90, imported).exit(100, main)
    return image.write(directory)


def test_their_time_is_the_imports_own(tmp_path):
    path = one_import(tmp_path, "import")
    assert figures("total_ns self_ns subcalls", path) == {
        "main": (100, 20, 1),
        "import m": (80, 40, 1),
        "body": (40, 40, 0),
    }
    assert "<frozen" not in pytrace("convert", path, "-o", "-").stdout
    assert next(iter(figures("", path, "--max-depth=3", "--from=35ns", "--to=36ns"))) == "body"
    shown = figures("self_ns", path, "--show-importlib")
    assert [shown[name] for name in ["import m", *FROZEN]] == [(12,), (8,), (15,), (5,)]


def test_without_import_slices_nothing_is_folded(tmp_path):
    path = one_import(tmp_path, "span")
    assert set(FROZEN) < set(figures("", path))
    assert report("summary", path) == report("summary", path, "--show-importlib")


@pytest.mark.parametrize("seed", range(6))
def test_folding_equals_excluding_whatever_the_events(tmp_path, seed):
    """With unmatched exits, switches, and stacks deeper than an exit searches."""
    rng, image = random.Random(seed), Image()
    rare = [image.symbol("import m", kind="import"), image.symbol("g", file="<frozen zipimport>")]
    common = [*machinery(image), image.symbol("f")]
    for thread in (image.thread(), image.thread()):
        for time in range(0, 9000, 3):
            symbol = rng.choice(rare if rng.random() < 0.04 else common)
            events = [thread.call, thread.resume, thread.open, thread.exit, thread.unwind]
            weights = [5 + 12 * seed, 1, 1, 3, 1]
            rng.choices([*events, thread.switch], [*weights, 0.02])[0](time, symbol)
            if rng.random() < 0.02:
                thread.seal()
    path = image.write(tmp_path)
    for window in ([], ["--from=4us", "--to=8us"]):
        folded = report("summary", path, *window)["functions"]
        excluded = report("summary", path, *window, "--show-importlib", "--exclude=<frozen *")
        assert {row["name"] for row in folded} == {"import m", "f"}
        assert folded == excluded["functions"]
