"""PYTRACE_START=paused, `pytrace pause` and `pytrace resume`."""

from support import pytrace
from support.running import running

# Each request calls the function that it names 100 times, in this process and in a forked worker.
SERVER = """
import os, sys, time
def first(): pass
def second(): pass
def third(): pass
def fourth(): pass
def handle(name):
    time.sleep(0.02)
    for _ in range(100): globals()[name]()
def serve(requests, reply):
    for request in requests:
        handle(request.strip())
        reply(request)
def work(requests, replies):
    serve(open(requests), lambda request: os.write(replies, b"."))
    os._exit(0)
def forward(request):
    os.write(requests[1], request.encode()); os.read(replies[0], 1)
    print("done")
requests, replies = os.pipe(), os.pipe()
if not os.fork():
    os.close(requests[1])
    work(requests[0], replies[1])
print("ready")
serve(sys.stdin, forward)
os.close(requests[1]); os.wait()
"""


def test_every_process_is_switched_and_shows_its_open_frames(python, tmp_path):
    with running(tmp_path, python, SERVER, start="paused") as server:
        server.line()
        server.ask("first")
        assert pytrace("resume", server.dir).stderr == ""
        server.ask("second")
        pytrace("pause", server.dir)
        server.ask("third")
        pytrace("resume", server.dir)
        server.ask("fourth")
        server.finish()
    rows = server.rows()
    calls = {name: row["calls"] for name, row in rows.items()}
    assert "first" not in calls and "third" not in calls
    assert (calls["second"], calls["fourth"], calls["serve"], calls["work"]) == (200, 200, 0, 0)
    lines = set(server.tree().splitlines())
    assert {"  serve", "      second", "      fourth", "    serve", "        fourth"} <= lines
    assert {line for line in lines if line.strip() == "fourth"} == {
        " " * n + "fourth" for n in (6, 8)
    }
    summary = server.summary()
    assert (summary["lost_events"], server.stderr) == (0, "")


def test_a_pause_reaches_processes_that_start_later(one_python, tmp_path):
    source = """
        import subprocess, sys
        print("ready")
        for name in sys.stdin:
            code = f"def {name.strip()}(): pass\\n{name.strip()}()"
            print(subprocess.run([sys.executable, "-c", code]).returncode)
        """
    with running(tmp_path, one_python, source, buffers="memory") as parent:
        parent.line()
        pytrace("pause", parent.dir)
        parent.ask("hidden")
        pytrace("resume", parent.dir)
        parent.ask("shown")
        parent.finish()
    names = {row["name"] for row in parent.summary()["functions"]}
    assert names & {"hidden", "shown"} == {"shown"}


def test_a_thread_named_during_a_pause_keeps_its_name(main_pythons, tmp_path):
    source = """
        import threading
        def work(): pass
        def wait(): print("ready"); input(); work()
        threading.Thread(target=wait, name="worker").start()
        """
    with running(tmp_path, main_pythons, source, start="paused") as program:
        program.line()
        pytrace("resume", program.dir)
        program.process.stdin.write("\n")
        program.finish()
    assert program.rows("--by", "thread")["work"]["thread"] == "worker"


def test_a_run_that_has_ended_is_refused(one_python, trace):
    result = trace(one_python, "pass")
    assert "no process of this run is running" in pytrace("pause", result.dir, status=1).stderr
