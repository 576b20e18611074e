"""Every way of starting Python is traced, and nothing else is touched."""

import os
import pty
import re
import stat
import subprocess

import pytest

import support
from support import Trace, agent_env, run

PROGRAM = "def marker(): return 42\n\nprint(marker())\n"


def calls_of(directory, name="marker", *flags):
    rows = Trace(directory).summary(*flags)["functions"]
    return sum(row["calls"] for row in rows if row["name"] == name)


@pytest.mark.parametrize(
    "arguments",
    [
        ["app.py"],
        ["-m", "app"],
        ["-c", PROGRAM],
        ["-"],
        ["-I", "-S", "app.py"],
        ["-X", "dev", "-W", "error", "app.py"],
    ],
    ids=["script", "module", "command", "stdin", "isolated", "dev"],
)
def test_ways_to_name_the_program(python, tmp_path, arguments):
    (tmp_path / "app.py").write_text(PROGRAM)
    env = agent_env(tmp_path / "trace")
    done = run(python.path, *arguments, cwd=tmp_path, env=env, stdin=PROGRAM)
    assert (done.stdout, done.stderr) == ("42\n", "")
    assert calls_of(tmp_path / "trace") == 1
    (process,) = Trace(tmp_path / "trace").info()["processes"]
    assert process["argv"] == [str(python.path), *arguments]
    assert process["python"] == "{}.{}.{}".format(*python.version) + "t" * python.free_threaded
    assert process["complete"]
    assert [path.suffix for path in (tmp_path / "trace").iterdir()] == [".pytrace"]


def test_the_repl_on_a_terminal(python, tmp_path):
    ours, theirs = pty.openpty()
    env = agent_env(tmp_path / "trace", TERM="dumb", HOME=tmp_path)
    with subprocess.Popen([python.path], stdin=theirs, stdout=theirs, stderr=theirs, env=env) as p:
        shown = b""
        while b">>> " not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, PROGRAM.encode() + b"raise SystemExit(7)\n")
        assert p.wait(120) == 7
    os.close(ours)
    os.close(theirs)
    assert calls_of(tmp_path / "trace") == 1


def test_a_venv_behind_a_shim(python, tmp_path):
    """A pyenv shim is a shell script that runs other programs and then becomes Python."""
    run(python.path, "-m", "venv", "--without-pip", tmp_path / "venv")
    shim = tmp_path / "python"
    shim.write_text('#!/usr/bin/env bash\nexec "$(dirname "$0")/venv/bin/python" "$@"\n')
    shim.chmod(0o755)
    done = run(shim, "-c", PROGRAM, cwd=tmp_path, env=agent_env(None))
    (directory,) = tmp_path.glob("pytrace-*")
    assert re.fullmatch(r"pytrace-\d{8}-\d{6}-\d+", directory.name)
    assert (done.stdout, done.stderr) == ("42\n", f"pytrace: tracing to {directory}\n")
    assert calls_of(directory) == 1


def test_other_programs_are_left_alone(tmp_path):
    script = "env | grep -c PYTRACE_RUN; ls /proc/$$/fd; sort /dev/null"
    plain = run("bash", "-c", script, cwd=tmp_path)
    env = agent_env(None, max_size="nonsense")
    preloaded = run("bash", "-c", script, cwd=tmp_path, env=env)
    assert (preloaded.stdout, preloaded.stderr) == (plain.stdout, "")
    assert not list(tmp_path.iterdir())


def test_two_runs_in_one_directory_are_not_added_up(one_python, tmp_path):
    for repeats in (1, 2):
        run(one_python.path, "-c", PROGRAM * repeats, env=agent_env(tmp_path))
    assert calls_of(tmp_path) == 2
    assert calls_of(tmp_path, "marker", "--run", "all") == 3


def test_placeholders_and_permissions(one_python, tmp_path):
    env = agent_env("deep/{host}-{rank}-{pid}", mode="644", PMI_RANK="3")
    done = run(one_python.path, "-c", "import os; print(os.getpid())", cwd=tmp_path, env=env)
    directory = tmp_path / "deep" / f"{os.uname().nodename}-3-{done.stdout.strip()}"
    (file,) = directory.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (directory, file)] == [0o755, 0o644]


def test_traces_are_private_by_default(one_python, trace):
    directory = trace(one_python, PROGRAM).dir
    (file,) = directory.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (directory, file)] == [0o700, 0o600]


def test_quiet(one_python, tmp_path):
    done = run(one_python.path, "-c", PROGRAM, cwd=tmp_path, env=agent_env(None, quiet="1"))
    assert done.stderr == ""
    assert calls_of(next(tmp_path.glob("pytrace-*"))) == 1


@pytest.mark.pythons(min=(3, 12))
def test_the_tool_id_can_be_chosen(python, trace):
    source = "import sys; print([sys.monitoring.get_tool(n) for n in (3, 5)])\n" + PROGRAM
    result = trace(python, source, env={"tool_id": "3"})
    assert result.stdout == "['pytrace', None]\n42\n"
    assert result.rows()["marker"]["calls"] == 1


def runs_on_with_one_line(python, tmp_path, env):
    done = run(python.path, "-c", PROGRAM, cwd=tmp_path, env=env)
    assert done.stdout == "42\n"
    (line,) = done.stderr.splitlines()
    assert line.startswith("pytrace: ")
    assert "running untraced" in line
    assert not list(tmp_path.rglob("*.pytrace"))
    return line


def test_an_unwritable_directory(python, tmp_path):
    (tmp_path / "file").touch()
    line = runs_on_with_one_line(python, tmp_path, agent_env(tmp_path / "file" / "trace"))
    assert f"{tmp_path}/file/trace: Not a directory" in line


def test_a_bad_setting(python, tmp_path):
    line = runs_on_with_one_line(python, tmp_path, agent_env(tmp_path, max_size="huge\n"))
    assert "PYTRACE_MAX_SIZE is 'huge?': expected a size such as" in line


def test_an_unknown_python(old_python, tmp_path):
    line = runs_on_with_one_line(old_python, tmp_path, agent_env(tmp_path))
    assert "Python {}.{}.{} is not supported".format(*old_python.version) in line


def test_the_library_needs_only_libc_and_exports_only_its_list():
    dynamic = run("readelf", "--dynamic", "--wide", support.AGENT).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", dynamic))
    parts_of_glibc = {"libc", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert "libc" in needed
    assert needed <= parts_of_glibc
    symbols = run("nm", "--dynamic", "--defined-only", support.AGENT).stdout
    listed = re.findall(r"(\w+);", (support.ROOT / "agent" / "exports.map").read_text())
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(listed)
