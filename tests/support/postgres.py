"""A PostgreSQL server of the test's own, on loopback."""

import contextlib
import os
import pwd
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from .processes import TIMEOUT, clean_env


def _as_unprivileged_user(directory):
    """Popen's options for a program that owns `directory`. The server refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    os.chown(directory, user.pw_uid, user.pw_gid)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def server():
    """Gives the port of an empty database, "postgres", which trusts the user "postgres"."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    # pytest's own temporary directories are closed to other users.
    with tempfile.TemporaryDirectory() as data:
        options = {"cwd": data, "env": clean_env(), "text": True, **_as_unprivileged_user(data)}
        create = [initdb, "--no-sync", "--auth=trust", "--username=postgres", data]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, timeout=TIMEOUT, **options)
        port = _free_port()
        serve = [initdb.with_name("postgres"), "-D", data, "-F", "-h", "127.0.0.1", "-k", ""]
        with subprocess.Popen([*serve, f"-p{port}"], stderr=subprocess.PIPE, **options) as process:
            try:
                log = ""
                while "ready to accept connections" not in log:
                    line = process.stderr.readline()
                    assert line, f"PostgreSQL did not start:\n{log}"
                    log += line
                yield port
            finally:
                process.send_signal(signal.SIGQUIT)  # its immediate shutdown
