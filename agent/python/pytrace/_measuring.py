"""measure_time, with the arguments and results of cpyquickhelper's."""

from __future__ import annotations

import math
import sys
import timeit
from typing import Any, Callable, Sized

from ._errors import UsageError


def _spend(timer: timeit.Timer, budget: float) -> list[tuple[int, float]]:
    """Runs growing batches until the budget is spent, and returns each one's size and time."""
    batches, size, runs, spent = [], 1, 0, 0.0
    while spent < budget:
        batches.append((size, timer.timeit(size)))
        runs += size
        spent += batches[-1][1]
        still_affordable = (budget - spent) * runs / spent if spent else math.inf
        size = max(1, math.ceil(min(2 * size, still_affordable)))
    return batches


def _size_of(context: dict[str, Any] | None) -> dict[str, int]:
    values = (context or {}).get("values")
    size = {"context_size": sys.getsizeof(context)}
    if getattr(values, "shape", None):
        size["size"] = values.shape[0]  # type: ignore[union-attr]
    elif isinstance(values, Sized) and not hasattr(values, "shape"):
        size["size"] = len(values)
    return size


def measure_time(
    stmt: str | Callable[[], object],
    context: dict[str, Any] | None = None,
    repeat: int = 10,
    number: int = 50,
    div_by_number: bool = False,
    max_time: float | None = None,
) -> dict[str, float]:
    """Times a callable, or source text run in `context`, in `repeat` batches of `number` runs.

    The results are in seconds per batch, or per run with `div_by_number`. With `max_time`, which
    needs `div_by_number`, the batches grow until that many seconds have passed.
    """
    if not callable(stmt) and not isinstance(stmt, str):
        raise TypeError(f"stmt must be a callable or a str, not {type(stmt).__name__}")
    timer = timeit.Timer(stmt, globals=context)
    if max_time is None:
        if repeat < 1 or number < 1:
            raise UsageError("repeat and number must be at least 1")
        batches = [(number if div_by_number else 1, t) for t in timer.repeat(repeat, number)]
    else:
        if not div_by_number:
            raise UsageError("max_time needs div_by_number=True")
        if not 0 < max_time < math.inf:
            raise UsageError(f"max_time must be a positive number of seconds, not {max_time}")
        batches = _spend(timer, max_time)
        repeat, number = 1, sum(size for size, _ in batches)

    runs = sum(size for size, _ in batches)
    total = math.fsum(time for _, time in batches)
    average = total / runs
    means = [time / size for size, time in batches]
    variance = math.fsum(size * (time / size - average) ** 2 for size, time in batches) / runs
    return {
        "average": average,
        "deviation": math.sqrt(variance),
        "min_exec": min(means),
        "max_exec": max(means),
        "repeat": repeat,
        "number": number,
        "ttime": math.fsum(means) if max_time is None else total,
        **_size_of(context),
    }
