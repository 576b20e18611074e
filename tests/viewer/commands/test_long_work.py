"""Work that takes a while shows its progress, and can be interrupted."""

import contextlib
import os
import pty
import signal
import subprocess
import time

import pytest

from support import VIEWER, clean_env, sample_traces
from support.synthetic import Image
from support.synthetic_calls import Call, record


def test_a_terminal_is_shown_the_progress(tmp_path):
    calls = [Call("f", 2 * n, 2 * n + 1) for n in range(20_000)]
    record(Image(), calls, seal_every=1000).write(tmp_path)
    terminal, its_end = pty.openpty()
    with subprocess.Popen(
        [VIEWER, "events", tmp_path], stdout=subprocess.PIPE, stderr=its_end, env=clean_env()
    ) as process:
        os.close(its_end)
        # The full pipe holds it up, some chunks in, for longer than the delay.
        process.stdout.read(500_000)
        time.sleep(1.1)
        process.stdout.read()
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while more := screen.read(4096):
            shown += more
    assert b"%" in shown
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize("output", [("-o", "out.otf2"), ("-o", "out", "-f", "tau")])
def test_ctrl_c_leaves_no_directory(tmp_path, output):
    sample_traces.job(tmp_path / "t")
    # Its note on the selection blocks on a full pipe, which holds it with its files unfinished.
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    with subprocess.Popen(
        [VIEWER, "convert", "t", "--include", "typo", *output],
        cwd=tmp_path,
        stderr=writer,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.glob(".pytrace-*/*/*0*")) and process.poll() is None:
            os.sched_yield()
        process.send_signal(signal.SIGINT)
    os.close(reader)
    os.close(writer)
    assert process.returncode == -signal.SIGINT
    assert os.listdir(tmp_path) == ["t"]
