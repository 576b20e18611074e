"""The slow import of app.py."""

from __future__ import annotations


def build_table(size: int) -> list[int]:
    table = list(range(size))
    for divisor in range(int(size**0.5), 1, -1):
        for multiple in range(divisor * divisor, size, divisor):
            table[multiple] = divisor
    return table


# The fault: every importer pays for this. It belongs in `smallest`, behind a cache.
TABLE = build_table(1_000_000)


def smallest(number: int) -> int:
    return TABLE[number]
