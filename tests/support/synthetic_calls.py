"""Builds synthetic traces from nested calls, and reads the viewer's reports of them."""

import json
import random
from typing import NamedTuple

from support import pytrace


class Call(NamedTuple):
    name: str
    start: int
    end: int
    callees: tuple = ()


def record(image, calls, thread=None, seal_every=None):
    """Adds the calls to a thread of the image, and gives the image."""
    thread, symbols = thread or image.thread(), {}

    def add(event, time, name):
        if name not in symbols:
            symbols[name] = image.symbol(name)
        event(time, symbols[name])
        if len(thread.events) == seal_every:
            thread.seal()

    def walk(level):
        for call in level:
            add(thread.call, call.start, call.name)
            walk(call.callees)
            add(thread.exit, call.end, call.name)

    walk(calls)
    return image


def random_calls(seed, count=400, gaps=(0, 0, 1, 3, 50, 70_000)):
    """Trees with recursion, equal times and calls of no length."""
    rng, now, left = random.Random(seed), 0, count

    def call(depth):
        nonlocal now, left
        left -= 1
        now += rng.choice(gaps)
        start = now
        callees = [call(depth + 1) for _ in range(rng.randrange(4)) if left > 0 and depth < 7]
        now += rng.choice(gaps)
        return Call(rng.choice("abcdef"), start, now, tuple(callees))

    return [call(0) for _ in range(count) if left > 0]


def flatten(calls, callers=()):
    """Each call with its callers' names, in the order of entry."""
    for call in calls:
        yield call, callers
        yield from flatten(call.callees, (*callers, call.name))


def report(command, *args, **options):
    return json.loads(pytrace(command, "--format", "json", *args, **options).stdout)


def figures(keys, *args, **options):
    """The summary's values of the space-separated keys, by function name."""
    rows = report("summary", *args, **options)["functions"]
    by_name = {row["name"]: tuple(row[key] for key in keys.split()) for row in rows}
    assert len(by_name) == len(rows), "two rows share a name"
    return by_name
