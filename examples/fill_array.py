"""The event log of a function that fills a NumPy array: which steps allocate, and how much?

pytrace run -e memory -- python3 examples/fill_array.py
pytrace events --include fill_array

There are two blocks of 8 MB: the array, and an identity matrix that lasts for one statement.
"""

from __future__ import annotations

import numpy  # type: ignore[import-not-found]


def fill_array(size: int) -> numpy.ndarray:
    array = numpy.empty((size, size))
    array[:] = 0.5
    array += numpy.identity(size)
    return array


if __name__ == "__main__":
    print(fill_array(1000).sum())
