"""`pause` and `resume` are remembered while a run has no Python process."""

import subprocess

import pytest

from support import VIEWER, Trace, clean_env, pytrace

# It runs a Python process for each name that it reads, and has none in between.
SCRIPT = """while read -r name; do "$0" -c "def $name(): pass
$name(); print('running', flush=True); input()"; echo ended; done"""


@pytest.mark.parametrize("when", ["running", "ended"])
@pytest.mark.parametrize(("start", "order"), [("paused", "resume"), ("running", "pause")])
def test_an_order_reaches_the_next_process(one_python, tmp_path, start, order, when):
    directory = tmp_path / "trace"
    flags = ["--start", start] if start == "paused" else []
    command = [VIEWER, "run", "-o", directory, *flags, "sh", "-c", SCRIPT, one_python.path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=clean_env(), **pipes) as shell:
        for name in "first", "second":
            for line, state in (name, "running"), ("", "ended"):
                print(line, file=shell.stdin)
                assert shell.stdout.readline() == f"{state}\n"
                if (name, state) == ("first", when):
                    assert pytrace(order, directory).stderr == ""
    names = {row["name"] for row in Trace(directory).summary()["functions"]}
    assert names & {"first", "second"} == {"second" if order == "resume" else "first"}
    assert "no process of this run is running" in pytrace(order, directory, status=1).stderr
