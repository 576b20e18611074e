"""The summary blames `unique_visitors`, which calls no other Python function. Which line is it?

pytrace run --lines unique_visitors -- python3 examples/slow_line.py
pytrace lines

Nearly all the time is in the `not in` test, which searches a list. A set would do.
"""

from __future__ import annotations


def unique_visitors(log: list[str]) -> list[str]:
    seen: list[str] = []
    for entry in log:
        visitor = entry.split()[0]
        if visitor not in seen:
            seen.append(visitor)
    return seen


def main() -> None:
    log = [f"visitor-{request % 4000:04} GET /" for request in range(8000)]
    print(len(unique_visitors(log)), "visitors")


if __name__ == "__main__":
    main()
