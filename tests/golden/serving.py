"""The program in the golden trace of waits, suspended calls, arguments and handed work."""

import asyncio
import threading
import time

lock = threading.Lock()
taken = threading.Event()


def hold():
    with lock:
        taken.set()
        time.sleep(0.1)


def contend():
    taken.wait()
    with lock:
        pass


async def handle(number):
    await asyncio.sleep(0.05 * number)
    if number == 1:
        raise KeyError(number)
    if number == 2:
        await asyncio.gather(asyncio.to_thread(hold), asyncio.to_thread(contend))


async def main():
    await asyncio.gather(*map(handle, range(3)), return_exceptions=True)


asyncio.run(main())
