"""Four threads are no faster than one. Why?

pytrace run -- python3 examples/gil_pool.py
pytrace summary

`checksum` is pure Python, so one worker runs at a time, and each of the others is in `GIL wait`.
With the argument `processes` the pool is one of processes, and `checksum` no longer waits.
"""

from __future__ import annotations

import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

WORKERS = 4


def checksum(block: int) -> int:
    value = block
    for byte in range(500_000):
        value = (value * 31 + byte) % 65_521
    return value


def make_pool() -> Executor:
    if sys.argv[1:] == ["processes"]:
        return ProcessPoolExecutor(WORKERS)
    return ThreadPoolExecutor(WORKERS, thread_name_prefix="worker")


def main() -> None:
    with make_pool() as pool:
        print(sum(pool.map(checksum, range(2 * WORKERS))))


if __name__ == "__main__":
    main()
