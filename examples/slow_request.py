"""Two of a hundred requests are slow. Why?

pytrace run --args get_quote,fetch_price,render -- python3 examples/slow_request.py
pytrace calls --of get_quote --top 3

Give `pytrace tree --call` each of the first two ids. One request awaits a slow price. The other's
price is ready, but `render` blocks the event loop.
"""

import asyncio
import time


async def fetch_price(symbol: str) -> float:
    await asyncio.sleep(0.3 if symbol == "S40" else 0.002)
    return 1.5


async def get_quote(symbol: str) -> str:
    return f"{symbol}: {await fetch_price(symbol)}"


def render(pages: int) -> None:
    time.sleep(pages / 1000)


async def export() -> None:
    render(pages=200)


async def main() -> None:
    for number in range(100):
        if number == 70:
            exporting = asyncio.create_task(export())
        await get_quote(f"S{number}")
    await exporting


if __name__ == "__main__":
    asyncio.run(main())
