"""The tasks of the pools' jobs. The faults: `score` computes for long, and `fetch` stalls."""

import time


def score(seed):
    # A fixed amount of CPU time keeps its rank the same on a fast and on a slow machine.
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sum(range(10_000))
    return seed * seed


def fetch(key):
    time.sleep(0.4)
    return key
