"""Runs in the interpreter being measured: makes calls, and prints its peak memory in bytes.

usage: memory_workload.py main|live|short THREADS CALLS_A_THREAD
"""

import os
import sys
import threading

mode, count, calls = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
all_busy = threading.Barrier(count if mode == "live" else 1)


def leaf():
    pass


def work():
    for _ in range(calls):
        leaf()
    all_busy.wait()


if mode == "main":
    work()
threads = []
for _ in range(count):
    threads.append(threading.Thread(target=work))
    threads[-1].start()
    if mode == "short":
        threads.pop().join()
for thread in threads:
    thread.join()

with open(f"/proc/{os.getpid()}/status") as status:
    print(next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")))
