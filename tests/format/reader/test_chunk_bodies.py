"""Both layouts of a chunk's body, from a writer that shares no code with pytrace's."""

import random

import pytest

from support import Trace, decoder, synthetic


@pytest.mark.parametrize("major", [1, 2])
def test_every_delta_at_every_short_distance(tmp_path, major):
    chance, image = random.Random(1), synthetic.Image(major=major)
    symbols = [image.symbol(f"f{number}") for number in range(24)]
    deltas = [*range(1100), *(chance.randrange(20) for _ in range(3000))]
    chance.shuffle(deltas)
    thread, now, wanted = image.thread(), 0, {}
    while deltas:
        for number in [*range(chance.randrange(len(symbols)) + 1)] * chance.randrange(1, 9):
            delta = deltas.pop() if deltas else 1
            thread.call(now, symbols[number]).exit(now + delta, symbols[number])
            wanted[f"f{number}"] = wanted.get(f"f{number}", 0) + delta
            now += delta + number
    image.write(tmp_path)
    assert {name: row["total_ns"] for name, row in Trace(tmp_path).rows().items()} == wanted
    (decoded,) = decoder.read_directory(tmp_path)
    assert sum(call.end - call.start for call in decoded.calls) == sum(wanted.values())
