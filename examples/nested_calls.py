"""Nested calls, each of which sleeps for a known time.

pytrace run -- python3 examples/nested_calls.py
pytrace summary --include nested_calls.py --format csv

The columns calls, self_min_ns, self_max_ns and self_ns then come to a little over:

    function  calls    min    max  total
    inner         6   1 ms   3 ms  12 ms
    middle        2   5 ms  10 ms  15 ms
    outer         1  20 ms  20 ms  20 ms
"""

import time


def inner(milliseconds: int) -> None:
    time.sleep(milliseconds / 1000)


def middle(milliseconds: int) -> None:
    time.sleep(milliseconds / 1000)
    for pause in (1, 2, 3):
        inner(pause)


def outer() -> None:
    time.sleep(0.020)
    middle(5)
    middle(10)


if __name__ == "__main__":
    outer()
