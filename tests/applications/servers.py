"""Runs the programs of this folder as traced servers on loopback, and visits them."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import support
from support.processes import TIMEOUT

PROGRAMS = Path(__file__).with_name("programs")


def environment(scratch, **variables):
    """Keeps the files that the programs write out of the repository and the user's home."""
    directories = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "DASK_TEMPORARY_DIRECTORY"], scratch)
    return support.agent_env(
        scratch / "trace", PYTHONDONTWRITEBYTECODE=1, **directories, **variables
    )


@contextlib.contextmanager
def serving(interpreter, scratch, command, **variables):
    """Gives the port of a traced server. In `command`, {} is the listening socket's descriptor."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        server = subprocess.Popen(
            [interpreter, "-m", *command.format(descriptor).split()],
            cwd=PROGRAMS,
            env=environment(scratch, **variables),
            stdin=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )
    try:
        yield port
        # For this long the server has nothing to do, which must not outrank the fault.
        time.sleep(1)
        server.send_signal(signal.SIGTERM)
        assert server.wait(TIMEOUT) in (0, -signal.SIGTERM)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def visit(port, paths):
    """The answers to these requests, all made over one connection."""
    answers = []
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, TIMEOUT)) as connection:
        for path in paths:
            connection.request("GET", path)
            answers.append(connection.getresponse().read())
    return answers
