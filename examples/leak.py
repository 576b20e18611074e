"""A server's memory grows with every request. Which function is to blame?

pytrace run -e memory -- python3 examples/leak.py
pytrace memory --include @app

`render` allocates the most, and `export` makes the peak, but both give it all back. What `remember`
allocates is still live at the end.
"""

from __future__ import annotations

REQUESTS = 500
previews: dict[int, bytes] = {}


def render(request: int) -> bytes:
    return b"<p>%d</p>" % request * 10_000


def remember(request: int, page: bytes) -> None:
    """The leak: no request comes twice, and nothing is ever evicted."""
    previews[request] = page[:8_000]


def export() -> int:
    return len(bytearray(10_000_000))


def main() -> None:
    for request in range(REQUESTS):
        remember(request, render(request))
        if request == REQUESTS // 2:
            export()
    print(f"served {REQUESTS} requests")


if __name__ == "__main__":
    main()
