"""coverage.py, Cython's profiling and debugpy work as untraced, and the trace stays right."""

import itertools
import json
import socket
import subprocess

import pytest

import support
from support.compatibility import (
    HANDLER_LINE,
    UNREACHED_LINE,
    WORK_TREE,
    as_untraced,
    module_tree,
    spread_of_pythons,
    with_tools,
    with_work,
)
from support.processes import TIMEOUT

pytestmark = [pytest.mark.full, pytest.mark.hooks("interpreter"), spread_of_pythons]


def test_coverage(name, trace):
    python = with_tools(name)
    source = """
        import coverage
        measure = coverage.Coverage(data_file=None, include=[__file__])
        measure.start()
        work()
        work()
        measure.stop()
        print(dict(measure.sys_info())["core"])
        print(*sorted(measure.get_data().lines(__file__)))
    """
    cores = {"ctrace": "CTracer", **({"sysmon": "SysMonitor"} if python.version >= (3, 12) else {})}
    for core, tracer in cores.items():
        result = as_untraced(trace, python, with_work(source), env={"COVERAGE_CORE": core})
        used, *lines = result.stdout.split()
        assert used == tracer
        assert str(HANDLER_LINE) in lines
        assert str(UNREACHED_LINE) not in lines
        assert result.tree("--include", "@app") == module_tree(WORK_TREE, WORK_TREE)


def test_cython_profiling(name, trace, tmp_path):
    python = with_tools(name)
    pyx = tmp_path / "compiled.pyx"
    pyx.write_text("# cython: profile=True\ndef twice(function):\n    function()\n    function()\n")
    support.run(python.path, "-m", "cython", "-3", pyx)
    flags = ("-shared", "-fPIC", f"-I{python.include_dir}")
    support.compile_c(pyx.with_suffix(".c"), pyx.with_suffix(".so"), *flags)
    source = """
        import cProfile, pstats, compiled
        profile = cProfile.Profile()
        profile.runcall(compiled.twice, work)
        for key, row in sorted(pstats.Stats(profile).stats.items()):
            print(key[2], row[1])
    """
    result = as_untraced(trace, python, with_work(source), env={"PYTHONPATH": tmp_path})
    assert {"twice 1", "work 2"} <= set(result.stdout.splitlines())
    assert result.tree("--include", "@app") == module_tree(WORK_TREE, WORK_TREE)


class Debugger:
    """A client of the Debug Adapter Protocol."""

    def __init__(self, stream):
        self._stream, self._numbers, self._unclaimed = stream, itertools.count(1), []

    def send(self, command, **arguments):
        request = {"seq": next(self._numbers), "type": "request", "command": command}
        body = json.dumps({**request, "arguments": arguments}).encode()
        self._stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._stream.flush()

    def wait_for(self, **fields):
        while True:
            for message in self._unclaimed:
                if fields.items() <= message.items():
                    self._unclaimed.remove(message)
                    assert message.get("success", True), message
                    return message.get("body")
            size = int(self._stream.readline().split()[1])
            self._stream.readline()
            self._unclaimed.append(json.loads(self._stream.read(size)))

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.wait_for(command=command)


def debug(python, app, env):
    """Stops at a breakpoint; gives the stack and a variable there, and the program's output."""
    command = [python.path, app]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as program:
        try:
            address = ("127.0.0.1", int(program.stdout.readline()))
            with socket.create_connection(address, TIMEOUT) as link, link.makefile("rwb") as stream:
                debugger = Debugger(stream)
                debugger.ask("initialize", adapterID="test")
                debugger.send("attach", justMyCode=True)
                debugger.wait_for(event="initialized")
                lines = [{"line": HANDLER_LINE}]
                debugger.ask("setBreakpoints", source={"path": str(app)}, breakpoints=lines)
                debugger.ask("configurationDone")
                thread = debugger.wait_for(event="stopped")["threadId"]
                frames = debugger.ask("stackTrace", threadId=thread)["stackFrames"]
                total = debugger.ask("evaluate", expression="total", frameId=frames[0]["id"])
                debugger.send("continue", threadId=thread)
                output = program.stdout.readline()
                program.wait(TIMEOUT)
        finally:
            program.kill()
    assert program.returncode == 0
    return [(frame["name"], frame["line"]) for frame in frames], total["result"], output


def test_debugpy(name, tmp_path):
    python, app = with_tools(name), tmp_path / "app.py"
    source = """
        import debugpy
        print(debugpy.listen(("127.0.0.1", 0))[1], flush=True)
        debugpy.wait_for_client()
        print(work())
    """
    app.write_text(with_work(source))
    expected = [("work", HANDLER_LINE), ("<module>", 24)], "3", "7\n"
    assert debug(python, app, support.clean_env()) == expected
    result = support.Trace(tmp_path / "trace")
    assert debug(python, app, support.agent_env(result.dir)) == expected
    assert result.tree("--include", "@app") == module_tree(WORK_TREE)
