"""One asyncio task holds up all the others. Which?

pytrace run -- python3 examples/async_tasks.py
pytrace summary --by task --include @app --top 5

The task `thumbnail` blocks the event loop in `resize`. The row with no task is start-up and the
idle loop. In `pytrace view` each task has a track, and the others are `waiting` for as long as that
one is `running`.
"""

import asyncio
import time


def resize() -> None:
    """The fault: it blocks. It belongs in `run_in_executor`."""
    time.sleep(0.1)


async def thumbnail() -> None:
    await asyncio.sleep(0.025)
    resize()


async def heartbeat() -> None:
    for _ in range(6):
        await asyncio.sleep(0.01)


async def main() -> None:
    await asyncio.gather(
        asyncio.create_task(heartbeat(), name="heartbeat-1"),
        asyncio.create_task(heartbeat(), name="heartbeat-2"),
        asyncio.create_task(thumbnail(), name="thumbnail"),
    )


if __name__ == "__main__":
    asyncio.run(main())
