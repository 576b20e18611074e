"""Runs gunicorn under PYTRACE_KEEP_LAST, with a bounded load on loopback. One server recycles its
workers and another keeps them, both in one run. Fails if memory or descriptors grow, the directory
passes its limit, an answer is wrong, or the trace can't be read: while it runs, or after SIGKILL.
"""

import argparse
import collections
import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import VIEWER, Trace, clean_env, interpreters
from support.trimmed import directory_size

APP = """
import os

def digit(number):
    return number % 10

def application(environ, start_response):
    body = str(sum(map(digit, range(int(environ["PATH_INFO"][1:]))))).encode()
    start_response("200 OK", [("Content-Length", str(len(body))), ("Worker", str(os.getpid()))])
    return [body]
"""
BOTH_SERVERS = """
"$0" -m gunicorn app -b "fd://$1" -w 2 --log-level warning --max-requests 100 &
"$0" -m gunicorn app -b "fd://$2" -w 1 --log-level warning --threads 2
"""
READ_EVERY_SECONDS = 20
GROWTH_ALLOWED_KB = 1024

Usage = collections.namedtuple("Usage", "kilobytes descriptors")


def ask(port):
    """Gives the pid of the worker that answered."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as connection:
        connection.request("GET", "/5000")
        reply = connection.getresponse()
        assert (reply.status, reply.read()) == (200, b"22500"), "a wrong answer"
        return int(reply.headers["Worker"])


def status_of(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{field}:")[1].split()[0])


def usage_of(pid):
    return Usage(status_of(pid, "VmRSS"), len(os.listdir(f"/proc/{pid}/fd")))


class Soak:
    def __init__(self, trace, ports):
        self.trace, self.ports = trace, ports
        self.usage = collections.defaultdict(list)
        self.workers, self.watched = set(), {}
        self.requests = self.reads = self.largest = 0

    def request(self):
        recycled, lasting = map(ask, self.ports)
        if not self.watched:
            self.watched = {"master": status_of(recycled, "PPid"), "lasting worker": lasting}
        self.workers.add(recycled)
        self.requests += 2
        self.largest = max(self.largest, directory_size(self.trace.dir))
        for name, pid in self.watched.items():
            self.usage[name].append(usage_of(pid))

    def read(self):
        summary = self.trace.summary()
        assert not summary["lost_events"], "events were lost"
        assert "application" in {row["name"] for row in summary["functions"]}
        self.reads += 1

    def run(self, seconds, rate):
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            self.request()
            if elapsed > (self.reads + 1) * READ_EVERY_SECONDS:
                self.read()
            time.sleep(max(0, started + self.requests / rate - time.monotonic()))

    def report(self, limit):
        """Compares the second tenth of the time with the last. Gives whether all is well."""
        print(f"{self.requests} requests, {len(self.workers)} recycled workers, {self.reads} reads")
        print(f"directory: at most {self.largest:,} bytes, of {limit:,}")
        is_flat = True
        for name, samples in self.usage.items():
            tenth = max(1, len(samples) // 10)
            early, late = (
                Usage(*map(min, zip(*window)))  # the least leaves out a request in flight
                for window in (samples[tenth : 2 * tenth], samples[-tenth:])
            )
            print(f"{name}: {early.kilobytes} to {late.kilobytes} KB resident,", end=" ")
            print(f"{early.descriptors} to {late.descriptors} descriptors")
            is_flat &= late.kilobytes <= early.kilobytes + GROWTH_ALLOWED_KB
            is_flat &= late.descriptors <= early.descriptors
        return is_flat and self.largest <= limit


@contextlib.contextmanager
def servers(python, scratch, limit):
    """Gives the two ports, and ends with SIGKILL."""
    (scratch / "app.py").write_text(APP)
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"]
        fds = [listener.fileno() for listener in listeners]
        traced = [VIEWER, "run", "-o", "trace", f"--keep-last={limit}", "--"]
        shell = subprocess.Popen(
            [*traced, "bash", "-c", BOTH_SERVERS, python.path, *map(str, fds)],
            cwd=scratch,
            env=clean_env({"HOME": scratch, "XDG_RUNTIME_DIR": scratch}),
            stdin=subprocess.DEVNULL,
            pass_fds=fds,
            start_new_session=True,
        )
        stack.callback(shell.wait)
        stack.callback(os.killpg, shell.pid, signal.SIGKILL)
        ports = [listener.getsockname()[1] for listener in listeners]
        for listener in listeners:
            listener.close()  # so that a server's end refuses the next request
        yield ports


def main():
    parser = argparse.ArgumentParser(prog="tests/soak/run.sh", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=20, help="requests a second")
    parser.add_argument("--megabytes", type=int, default=10, help="the limit")
    parser.add_argument("--python", default="3.13")
    options = parser.parse_args()
    python = interpreters.find(options.python) or sys.exit(f"Python {options.python} not found")
    python = python.with_packages("gunicorn", "gevent", "packaging")
    limit = options.megabytes * 2**20
    with tempfile.TemporaryDirectory() as scratch:
        with servers(python, Path(scratch), limit) as ports:
            soak = Soak(Trace(Path(scratch, "trace")), ports)
            soak.run(60 * options.minutes, options.rate)
        soak.read()
        print(f"after SIGKILL: {soak.trace.info()['events']:,} events")
    sys.exit(0 if soak.report(limit) else "FAILED")


if __name__ == "__main__":
    main()
