"""Two greenlets take turns on one thread, and each keeps its own stack. Needs greenlet.

pytrace run -- python3 examples/greenlets.py
pytrace tree --include @app --threshold 0

`store` is under `consumer` and `read` is under `producer`. Neither greenlet is charged for the time
in which the other ran. gevent's greenlets are traced in the same way.
"""

from __future__ import annotations

import time

from greenlet import greenlet  # type: ignore[import-untyped]

RECORDS = 5


def read(number: int) -> str:
    time.sleep(0.002)
    return f"record {number}"


def store(record: str) -> None:
    time.sleep(0.01)
    print(record)


def consumer(record: str) -> None:
    while True:
        store(record)
        record = producing.switch()


def producer() -> None:
    for number in range(RECORDS):
        consuming.switch(read(number))


producing, consuming = greenlet(producer), greenlet(consumer)

if __name__ == "__main__":
    producing.switch()
