"""Who started this thread, and that process?

pytrace run -- python3 examples/arrows.py
pytrace convert -o arrows.pftrace

Open the file in Perfetto, or run `pytrace view`. Select the first slice of a thread or a process:
an arrow leads back to the call that started it.
"""

import multiprocessing
import subprocess
import sys
import threading
import time


def work() -> None:
    time.sleep(0.02)


def start_thread() -> None:
    thread = threading.Thread(target=work, name="helper")
    thread.start()
    thread.join()


def start_fork() -> None:
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()


def start_program() -> None:
    subprocess.run([sys.executable, "-c", "import time; time.sleep(0.02)"], check=True)


if __name__ == "__main__":
    start_fork()
    start_thread()
    start_program()
