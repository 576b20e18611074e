"""A traced program that runs while the test talks to it."""

import contextlib
import os
import signal
import subprocess
import textwrap
import threading

from .processes import TIMEOUT, agent_env
from .traces import Trace


class Running(Trace):
    process: subprocess.Popen

    def line(self):
        text = self.process.stdout.readline()
        assert text, f"the program ended: {self.process.stderr.read()}"
        return text.strip()

    def ask(self, request):
        self.process.stdin.write(f"{request}\n")
        self.process.stdin.flush()
        return self.line()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def finish(self, status=0):
        self.stdout, self.stderr = self.process.communicate()
        assert self.process.returncode == status, self.stderr


@contextlib.contextmanager
def running(scratch, python, source, args=(), **settings):
    """Starts `source` as scratch/app.py. Kills it at the end of the block if it still runs."""
    scratch.mkdir(exist_ok=True)
    (scratch / "app.py").write_text(textwrap.dedent(source))
    program = Running(scratch / "trace")
    program.process = subprocess.Popen(
        [python.path, "-u", scratch / "app.py", *map(str, args)],
        cwd=scratch,
        env=agent_env(program.dir, **settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    watchdog = threading.Timer(TIMEOUT, program.kill)
    watchdog.start()
    with program.process:
        try:
            yield program
        finally:
            watchdog.cancel()
            if program.process.returncode is None:
                program.kill()
