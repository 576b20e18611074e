"""The traces that the reports are tested on."""

from support.synthetic import Image
from support.synthetic_calls import Call, random_calls, record, report

PROGRAM = """
    import threading

    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    def even(n):
        return n == 0 or odd(n - 1)

    def odd(n):
        return n != 0 and even(n - 1)

    def numbers():
        for n in range(5):
            yield fib(n)

    def fail():
        raise KeyError

    class Job:
        def run(self):
            try:
                fail()
            except KeyError:
                return [*numbers()], even(9), fib(10)

    def main():
        return Job().run(), fib(3)

    if __name__ == "__main__":
        main()
        worker = threading.Thread(target=main, name="worker 2")
        worker.start()
        worker.join()
"""

HOSTILE_NAMES = ['a"b => c', "semi;colon", "new\nline\x1b[31m", b"bad\xff", "step 3", "<é😀>"]

# main 0-1000 calls load 100-300 and work 300-900; both call parse.
SMALL = [
    Call(
        "main",
        0,
        1000,
        (
            Call("load", 100, 300, (Call("parse", 150, 250),)),
            Call("work", 300, 900, (Call("parse", 400, 405), Call("parse", 500, 800))),
        ),
    )
]


def write(directory, calls, **options):
    record(Image(**options), calls).write(directory)
    return directory


def job(directory, ranks=(0, 1, 2)):
    """Each rank has two threads of random calls, in many chunks; the ranks are on two hosts."""
    for number, rank in enumerate(ranks):
        image = Image(pid=100 + 10 * number, rank=rank, host=f"host{number % 2}")
        for index, name in enumerate(("MainThread", "worker")):
            calls = random_calls(2 * number + index, count=150)
            record(image, calls, image.thread(name), seal_every=40)
        image.write(directory)
    return directory


def hostile(directory):
    """Each of HOSTILE_NAMES runs for 1,000 ns, in a thread that has a hostile name too."""
    image = Image()
    thread = image.thread("th;read\n7")
    for index, name in enumerate(HOSTILE_NAMES):
        symbol = image.symbol(name, module="", file="", line=0, kind="span")
        thread.call(1000 * index, symbol).exit(1000 * index + 1000, symbol)
    image.write(directory)
    return directory


def allocating(directory):
    """8 bytes outside any call, 100 in `outer`, and 2,000 and 3,000 in `inner`."""
    image = Image()
    outer, inner = image.symbol("outer"), image.symbol("inner", line=5)
    thread = image.thread("worker 1").extended(0, 8, [16, 8])
    thread.call(10, outer).extended(20, 8, [32, 100]).call(30, inner)
    thread.extended(40, 8, [48, 2000]).extended(45, 9, [48]).extended(50, 8, [64, 3000])
    thread.exit(60, inner).exit(70, outer)
    image.write(directory)
    return directory


def rows(*args):
    return report("summary", *args)["functions"]


def stretches(row):
    return row["calls"] + row["resumes"]


def microseconds(ns):
    return (ns + 500) // 1000
