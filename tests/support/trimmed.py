"""Traces of a flight recorder, which discards its oldest chunks."""

import contextlib
import os

from .synthetic import Image


def ticking(ticks=10, **options):
    """main calls tick for 10 ns in every microsecond. Each call has a chunk of its own, and there
    is a name entry between the chunks."""
    image = Image(**{"chunks_per_part": 1, **options})
    main, tick = image.symbol("main"), image.symbol("tick")
    thread = image.thread().call(0, main)
    for time in range(0, 1000 * ticks, 1000):
        thread.call(time, tick).exit(time + 10, tick).seal()
        image.symbol(f"unused {time}")
    return image


def directory_size(directory):
    """The total size of a directory's files, which may be created and deleted meanwhile."""
    size = 0
    for name in os.listdir(directory):
        with contextlib.suppress(FileNotFoundError):
            size += os.stat(directory / name).st_size
    return size
