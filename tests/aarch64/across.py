"""Each architecture reads what the other records. run.sh runs these; the suite does not."""

import os
import signal
from pathlib import Path

import pytest

from support import AGENT, ROOT, VIEWER, Trace, decoder, run

CROSS, SYSROOT = (Path(os.environ[f"PYTRACE_TEST_{name}"]) for name in ("CROSS_BUILD", "SYSROOT"))
QEMU = ("qemu-aarch64", "-L", SYSROOT)
ARM_VIEWER = (*QEMU, CROSS / "viewer/pytrace")
TRACED_PYTHONS = {
    "x86_64": ("env", f"LD_PRELOAD={AGENT}", "/usr/bin/python3"),
    "aarch64": (
        *QEMU,
        "-E",
        f"LD_PRELOAD={CROSS}/agent/libpytrace.so",
        SYSROOT / "usr/bin/python3",
    ),
}
APP = """
import os, sys, threading

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def squares(n):
    yield from (i * i for i in range(n))

def main():
    pid = os.fork()
    if not pid:
        os._exit(fib(1) - 1)
    os.waitpid(pid, 0)
    thread = threading.Thread(target=fib, args=[20])
    thread.start()
    fib(22), sum(squares(100))
    thread.join()
    print(os.uname().machine, flush=True)
    if sys.argv[1] == "killed":
        os.kill(os.getpid(), 9)

main()
"""
FIB_CALLS = 1 + 21891 + 57313
REPORTS = [
    ("summary", "--format=json", "--by=thread"),
    ("info", "--format=json"),
    ("check",),
    ("convert", "-o-", "-fchrome"),
    ("convert", "-o-", "-fperfetto"),
]


def assert_both_viewers_agree(directory):
    for report in REPORTS:
        ours, theirs = (run(*v, *report, directory, text=False) for v in ([VIEWER], ARM_VIEWER))
        assert ours.stdout
        assert ours.stdout == theirs.stdout, report


@pytest.mark.parametrize("machine", TRACED_PYTHONS)
@pytest.mark.parametrize(
    ("ending", "keep_last"), [("clean", None), ("killed", None), ("killed", "4M")]
)
def test_a_real_program(tmp_path, machine, ending, keep_last):
    (tmp_path / "app.py").write_text(APP)
    trace = Trace(tmp_path / "trace")
    env = {"PYTRACE_OUTPUT": trace.dir, "PYTRACE_KEEP_LAST": keep_last}
    status = -signal.SIGKILL if ending == "killed" else 0
    done = run(*TRACED_PYTHONS[machine], tmp_path / "app.py", ending, env=env, status=status)
    assert (done.stdout, done.stderr) == (f"{machine}\n", "")
    rows = trace.rows()
    assert (rows["fib"]["calls"], rows["squares"]["resumes"]) == (FIB_CALLS, 100)
    expected = decoder.totals(decoder.read_directory(trace.dir))
    assert decoder.totals_of_rows(trace.summary("--show-importlib")["functions"]) == expected
    assert_both_viewers_agree(trace.dir)


@pytest.mark.parametrize("ending", ["clean", "killed"])
def test_the_golden_traces(tmp_path, ending):
    run("tar", "-xf", ROOT / f"tests/golden/v1/{ending}.tar.xz", "-C", tmp_path)
    assert_both_viewers_agree(tmp_path)
