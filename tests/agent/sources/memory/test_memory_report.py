"""`pytrace memory` on synthetic traces, whose every byte is known."""

import collections
import random

import pytest
from memory_reports import log

from support import Trace, pytrace
from support.synthetic import Image

ALLOCATE, FREE, BY_REALLOC = 8, 9, 2
FIGURES = ("allocated_bytes", "allocations", "peak_bytes", "peak_blocks", "end_bytes", "end_blocks")


def figures(row):
    return tuple(row[key] for key in FIGURES)


def by_name(directory, *flags):
    return {r["name"]: figures(r) for r in Trace(directory).report("memory", *flags)["functions"]}


@pytest.mark.parametrize("seed", range(3))
def test_random_threads_against_a_naive_model(tmp_path, seed):
    rng, image = random.Random(seed), Image()
    threads = [image.thread() for _ in range(4)]
    symbols = {name: image.symbol(name) for name in "abcde"}
    live, allocated, peak, freed = {}, [], [], collections.defaultdict(list)
    for now in range(0, 30_000, 10):
        thread, name = rng.choice(threads), rng.choice("abcde")
        address = 16 * rng.randrange(1, 300)
        thread.call(now, symbols[name])
        if address in live:
            thread.extended(now + 1, FREE, [address])
            freed[thread.tid].append(-live.pop(address)[1])
        else:
            live[address] = (name, rng.randrange(1, 10_000))
            allocated.append(live[address])
            thread.extended(now + 1, ALLOCATE, [address, live[address][1]])
            peak = max(peak, list(live.values()), key=lambda blocks: sum(b[1] for b in blocks))
        thread.exit(now + 2, symbols[name])
        if rng.random() < 0.02:
            thread.seal()
    image.write(tmp_path)

    def expected(names):
        groups = ([s for n, s in g if n in names] for g in (allocated, peak, live.values()))
        return tuple(figure for sizes in groups for figure in (sum(sizes), len(sizes)))

    assert by_name(tmp_path) == {name: expected(name) for name in symbols}
    assert [figures(p) for p in Trace(tmp_path).report("memory")["processes"]] == [
        expected(symbols)
    ]
    frees = [(e["tid"], e["value2"]) for e in log(tmp_path) if e["event"] == "free"]
    assert frees == [(tid, size) for tid in sorted(freed) for size in freed[tid]]


@pytest.fixture
def small(tmp_path):
    image = Image()
    main, helper = image.symbol("main"), image.symbol("helper")
    thread = image.thread().extended(0, ALLOCATE, [0x10, 1]).call(5, main)
    thread.extended(10, ALLOCATE, [0x20, 20]).extended(15, FREE, [0x999]).call(20, helper)
    thread.extended(30, ALLOCATE, [0x30, 300]).extended(40, FREE, [0x30]).exit(50, helper)
    thread.extended(60, FREE, [0x20], BY_REALLOC).extended(60, ALLOCATE, [0x20, 40], BY_REALLOC)
    image.write(tmp_path, end=100)
    return tmp_path


def test_the_selection(small):
    outside = {"(no function)": (1, 1, 1, 1, 1, 1)}
    helper = {"helper": (300, 1, 300, 1, 0, 0)}
    assert by_name(small) == {**outside, **helper, "main": (60, 2, 20, 1, 40, 1)}
    assert by_name(small, "--exclude=helper") == {**outside, "main": (360, 3, 320, 2, 40, 1)}
    assert by_name(small, "--from=25ns", "--to=35ns") == {"helper": (300, 1, 300, 1, 300, 1)}
    assert by_name(small, "--from=45ns") == {"main": (40, 1, 40, 1, 40, 1)}


def test_text_and_csv(small):
    assert list(by_name(small, "--sort=end")) == ["main", "(no function)", "helper"]
    text = pytrace("memory", small, "--top=1").stdout
    assert text.splitlines()[1].split()[:2] == ["300", "B"]
    assert "1 of 3 functions shown" in text
    assert pytrace("memory", small, "-fcsv").stdout.splitlines()[1].startswith("300,1,0,0,300,1,he")


def test_a_realloc_recorded_after_its_address_was_used_again(tmp_path):
    image = Image()
    mover, other = (image.thread().call(0, image.symbol(name)) for name in ("mover", "other"))
    mover.extended(10, ALLOCATE, [0x10, 100])
    other.extended(50_000, ALLOCATE, [0x10, 7])
    mover.extended(90_000, FREE, [0x10], BY_REALLOC).extended(90_000, ALLOCATE, [0x20, 200], 2)
    image.write(tmp_path)
    assert by_name(tmp_path) == {"mover": (300, 2, 200, 1, 200, 1), "other": (7, 1, 7, 1, 7, 1)}


def test_damage_is_said(tmp_path):
    image = Image()
    thread = image.thread().call(0, image.symbol("main")).extended(1, ALLOCATE, [0x10, 5]).seal()
    thread.extended(10, FREE, [0x10]).seal(corrupt=True).extended(20, ALLOCATE, [0x20, 5])
    image.write(tmp_path)
    assert "any figure may be wrong" in pytrace("memory", tmp_path, status=3).stdout
    assert "frees may be missing" in pytrace("memory", tmp_path, "--from=25ns", status=3).stderr
