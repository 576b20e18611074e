"""`with Pool()` kills its workers. The text reports lead with that only if one was in a task."""

import pytest

import support

# The workers never get the order to exit, so the pool's signal always ends them.
PROGRAM = """
import multiprocessing, os, time
def stuck(): os.write(writer, b"x"); time.sleep(1000)
def work(i): return i
reader, writer = os.pipe()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(work, range(4))
    if {busy}: pool.apply_async(stuck); os.read(reader, 1)
    pool._inqueue._writer._send_bytes = lambda *_: None
    type(pool)._help_stuff_finish = staticmethod(lambda *_: None)
"""


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "in a task"])
def test_a_worker_that_its_pool_killed(python, trace, busy):
    result = trace(python, PROGRAM.format(busy=busy))
    assert len(result.summary()["unfinished_threads"]) == 1
    for command in ("summary", "tree"):
        assert ("was killed" in support.pytrace(command, result.dir).stdout) == busy
