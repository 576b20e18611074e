"""A peak exceeds what was allocated only by the blocks from before the window, which are stated."""

import pytest

from support import Trace, pytrace
from support.api_programs import run_app
from support.synthetic import Image

ALLOCATE, FREE = 8, 9


def test_a_window_states_its_earlier_blocks_or_leaves_them_out(tmp_path):
    image = Image()
    thread = image.thread().extended(0, ALLOCATE, [0x10, 800]).extended(5, ALLOCATE, [0x20, 7])
    thread.extended(20, ALLOCATE, [0x30, 300]).extended(30, FREE, [0x20])
    image.write(tmp_path, end=100)

    def figures(*flags):
        (row,) = Trace(tmp_path).report("memory", *flags)["processes"]
        return [row[f"{key}_bytes"] for key in ("earlier", "allocated", "peak", "end")]

    assert figures() == [0, 1107, 1107, 1100]
    assert figures("--from=10ns") == [807, 300, 1107, 1100]
    assert figures("--from=10ns", "--only-new") == [0, 300, 300, 300]
    assert "at start" in pytrace("memory", tmp_path, "--from=10ns").stdout
    assert "at start" not in pytrace("memory", tmp_path).stdout


@pytest.mark.parametrize("preload", [None, {"events": "memory"}], ids=["alone", "preloaded"])
def test_a_region_has_only_its_own_blocks(main_pythons, tmp_path, preload):
    source = """
        import pytrace
        before = bytes(100_000)
        with pytrace.trace(events=["memory"]) as trace:
            kept = [0] * 10
        rows = trace.memory()
        (process,) = rows.details["processes"]
        assert 80 <= process["end_bytes"] <= process["peak_bytes"] <= process["allocated_bytes"]
        assert process["peak_bytes"] == sum(row["peak_bytes"] for row in rows)
        assert "at start" not in trace.text("memory")
        """
    run_app(main_pythons, tmp_path, source, preload=preload)
