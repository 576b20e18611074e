"""The program in the golden traces. With the argument "killed" it ends by SIGKILL."""

import _thread
import os
import sys


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def countdown(n):
    while n:
        yield n
        n -= 1


def fail():
    raise ValueError


def work(n):
    sum(countdown(n))
    try:
        fail()
    except ValueError:
        fibonacci(n)


def in_thread(n):
    def body():
        work(n)
        done.release()

    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(body, ())
    done.acquire()


def in_child(n):
    pid = os.fork()
    if not pid:
        work(n)
        sys.exit()
    os.waitpid(pid, 0)


def main(ending):
    if ending == "clean":
        in_child(6)
    in_thread(7)
    in_thread(8)
    # Enough calls to fill a buffer, so that a killed run has events in both of its files.
    work(20 if ending == "killed" else 9)
    if ending == "killed":
        os.kill(os.getpid(), 9)


main(sys.argv[1])
