"""Three phases take about as long. Which computes, which blocks, and which takes the memory?

pytrace run -- python3 examples/counters.py
pytrace convert -o counters.pftrace

Open the file in Perfetto, or run `pytrace view`. The thread's CPU use is high during `compute` and
near zero during `block`. Resident memory climbs during `grow`.
"""

from __future__ import annotations

import time

STEPS = 10
kept: list[bytes] = []


def compute() -> None:
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass


def block() -> None:
    time.sleep(0.02)


def grow() -> None:
    kept.append(b"x" * 5_000_000)
    time.sleep(0.015)


if __name__ == "__main__":
    for phase in (compute, block, grow):
        for _ in range(STEPS):
            phase()
