"""The viewer agrees, to the nanosecond, with a decoder written from the specification alone."""

import random
import signal

import pytest

from support import Trace, decoder, synthetic

WORKLOAD = """
    import asyncio, difflib, os, sys, threading, time

    def descend(n):
        return descend(n - 1) if n else compare(150)

    def compare(size):
        lines = [f"line {i * i % 17}" for i in range(size)]
        return list(difflib.ndiff(lines, lines[::-1]))

    def squares(n):
        for i in range(n):
            yield i * i

    def fail():
        raise KeyError

    async def nap():
        await asyncio.sleep(0.02)

    def work():
        sum(squares(20000))
        try:
            fail()
        except KeyError:
            asyncio.run(nap())

    def main():
        pid = os.fork()
        if not pid:
            work()
            os._exit(0)
        os.waitpid(pid, 0)
        threads = [threading.Thread(target=work) for _ in range(2)]
        for thread in threads:
            thread.start()
        descend(5000)
        for thread in threads:
            thread.join()
        threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
        if sys.argv[1] == "killed":
            os.kill(os.getpid(), 9)

    sys.setrecursionlimit(10000)
    main()
"""


def assert_agreement(trace):
    images = decoder.read_directory(trace.dir)
    expected = decoder.totals(images)
    assert decoder.totals_of_rows(trace.summary("--show-importlib")["functions"]) == expected
    info = trace.info()
    assert info["events"] == sum(image.event_count for image in images)
    endings = {process["pid"]: process["complete"] for process in info["processes"]}
    assert endings == {image.pid: image.complete for image in images}
    return expected


@pytest.mark.parametrize(
    ("ending", "keep_last"), [("clean", None), ("killed", None), ("killed", "8M")]
)
def test_real_traces(trace, main_pythons, ending, keep_last):
    status = -signal.SIGKILL if ending == "killed" else 0
    env = {"keep_last": keep_last}
    totals = assert_agreement(trace(main_pythons, WORKLOAD, [ending], env, status=status))
    rows = {symbol.name: row for symbol, row in totals.items() if symbol.module == "__main__"}
    assert (rows["descend"]["calls"], rows["squares"]["resumes"]) == (5001, 60000)
    # The child never leaves `main`, but that call is its parent's.
    assert rows["main"]["unfinished"] == (1 if ending == "killed" else 0)


def add_random_events(chance, thread, symbols):
    now, entered = chance.randrange(1000) * 4, []
    enter_share = chance.choice([0.45, 0.5, 0.7])
    for _ in range(3000):
        now += 4 * chance.choice([0, 1, 7, 254, 255, 3000])
        roll = chance.random()
        if roll < 0.002:
            thread.switch(now, chance.randrange(3))
        elif roll < 0.01:
            thread.seal(state_stack=chance.random() < 0.8)
        elif roll < 0.03:
            thread.exit(now, chance.choice(symbols))
        elif roll < enter_share or not entered:
            entered.append(chance.choice(symbols))
            chance.choice([thread.call, thread.call, thread.resume, thread.open])(now, entered[-1])
        else:
            chance.choice([thread.exit, thread.unwind])(now, entered.pop())


@pytest.mark.parametrize("seed", range(8))
def test_random_events_that_need_repair(tmp_path, seed):
    chance = random.Random(seed)
    image = synthetic.Image(unit_ns=4)
    # Some ids describe the same function.
    symbols = [image.symbol(f"f{number % 70}") for number in range(chance.choice([3, 100]))]
    for _ in range(3):
        add_random_events(chance, image.thread(), symbols)
    image.write(tmp_path, "killed" if seed % 2 else "clean")
    assert assert_agreement(Trace(tmp_path))
