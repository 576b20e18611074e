"""Three workers fetch pages and count their words. Where does the time go?

pytrace run -- python3 examples/threads.py
"""

from __future__ import annotations

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

WORDS = [
    "The",
    "quick",
    "brown",
    "fox,",
    "and",
    "the",
    "lazy",
    "dog;",
    "a",
    "tale",
    "of",
    "two",
    "tails.",
]


def fetch(page: int) -> list[str]:
    """Stands in for a download: it waits, and uses no processor."""
    time.sleep(0.01 + 0.005 * (page % 3))
    return [" ".join(WORDS[line % len(WORDS) :]) for line in range(200 + 40 * page)]


def normalize(word: str) -> str:
    return word.strip(".,;").lower()


def tokenize(line: str) -> list[str]:
    return list(map(normalize, line.split()))


def count_words(lines: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in lines:
        counts.update(tokenize(line))
    return counts


def index_page(page: int) -> Counter[str]:
    return count_words(fetch(page))


def main() -> None:
    total: Counter[str] = Counter()
    with ThreadPoolExecutor(max_workers=3, thread_name_prefix="worker") as pool:
        for counts in pool.map(index_page, range(12)):
            total += counts
    word, count = total.most_common(1)[0]
    print(f"{sum(total.values())} words; the commonest is {word!r}, {count} times")


if __name__ == "__main__":
    main()
