"""Two functions build the same trees, and one is slower. The collector runs inside it.

pytrace run -- python3 examples/garbage.py
pytrace tree --include 'with*_parents,gc*' --threshold 0

A child that points to its parent makes a cycle, which only a collection can free. In
`pytrace view`, each collection's slice says how many objects it freed.
"""

from __future__ import annotations

TREES = 20_000


def with_parents() -> None:
    for _ in range(TREES):
        root: list[object] = []
        root += [root], [root], [root]


def without_parents() -> None:
    for _ in range(TREES):
        root: list[object] = []
        root += [None], [None], [None]


if __name__ == "__main__":
    with_parents()
    without_parents()
