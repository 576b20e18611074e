"""Python code that is compiled, or runs in a child that lacks our variables, gets a note."""

import pytest

import support

NOT_TRACED = "was not traced: its environment lacked pytrace's variables. Pass on LD_PRELOAD"

PRELUDE = """
import multiprocessing, os, pathlib, subprocess, sys
python, bare = sys.executable, {"PATH": os.path.dirname(sys.executable) + ":/usr/bin:/bin"}
name = os.path.basename(python)
show = [python, "-c", "import os; print(*sorted(set(os.environ) - {'LC_CTYPE'}))"]
os.mkdir("bin")
for script, interpreter in (("bin/tool", "/usr/bin/env " + python), ("bin/other", "/bin/sh")):
    pathlib.Path(script).write_text(f"#!{interpreter}\\n")
    os.chmod(script, 0o755)
"""

DIRECT_STARTS = [
    "subprocess.run(show, env=bare); subprocess.run(show, env=bare, stdout=subprocess.DEVNULL)",
    "subprocess.run(show, env=bare, close_fds=False)",
    "subprocess.run(show, env=bare, preexec_fn=int)",
    "os.environ.clear(); os.environ.update(bare); os.execv(python, show)",
    "os.execvpe(name, show, bare)",
    "os.execve(os.open(python, os.O_RDONLY), show, bare)",
    "os.spawnve(os.P_WAIT, python, show, bare)",
    "os.waitpid(os.posix_spawn(python, show, bare), 0)",
    "os.environ.update(bare); os.waitpid(os.posix_spawnp(name, show, bare), 0)",
]

INDIRECT_STARTS = [
    "subprocess.run([pathlib.Path('../bin/tool')], cwd=pathlib.Path('bin'), env=bare)",
    "subprocess.run(['tool'], env={'PATH': '/nowhere:bin'})",
    "subprocess.run(f'cd / && A=1 {name} -c pass', shell=True, env=bare)",
    "subprocess.run(['timeout', '60', name, '-c', 'pass'], env=bare)",
    "del os.environ['LD_PRELOAD']\n"
    "child = multiprocessing.get_context('spawn').Process(target=int)\n"
    "del sys.modules['__main__'].__file__; child.start(); child.join()",
]


def notes(result):
    return support.pytrace("summary", result.dir).stderr


@pytest.mark.parametrize("start", DIRECT_STARTS)
def test_a_child_without_the_variables(python, trace, start):
    result = trace(python, PRELUDE + start)
    assert (result.stdout, result.stderr) == ("PATH\n", "")
    assert notes(result).count(NOT_TRACED) == 1


@pytest.mark.parametrize("start", INDIRECT_STARTS)
def test_scripts_shells_and_wrappers(main_pythons, trace, start):
    assert notes(trace(main_pythons, PRELUDE + start)).count(NOT_TRACED) == 1


def test_a_child_with_only_the_preload_has_its_own_trace(one_python, trace):
    start = "subprocess.run(show, env={'LD_PRELOAD': os.environ['LD_PRELOAD']})"
    assert "has a trace of its own" in notes(trace(one_python, PRELUDE + start))


def test_other_children_get_no_note(python, trace):
    starts = """
subprocess.run(show)
subprocess.run(show, env={**os.environ, "MORE": "1"})
subprocess.run(["echo", python], env=bare)
subprocess.run(["env", "echo", python], env=bare)
subprocess.run(["env"], env=bare)
subprocess.run(f"echo {python} | cat", shell=True, env=bare)
subprocess.run(["bin/other"], env=bare)
os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
try: subprocess.run(["/nowhere/python"], env=bare)
except FileNotFoundError: os.execve("/bin/true", ["true"], {})
"""
    assert "child" not in notes(trace(python, PRELUDE + starts))


def test_children_that_are_left_out_get_no_note(one_python, trace):
    assert notes(trace(one_python, PRELUDE + DIRECT_STARTS[0], env={"children": "0"})) == ""


@pytest.mark.full
def test_a_program_that_nuitka_compiled(one_python, tmp_path):
    python = one_python.with_packages("nuitka")
    (tmp_path / "app.py").write_text("def target(): print('ran')\ntarget()\n")
    support.run(
        *(python.path, "-m", "nuitka", "--lto=no", "--static-libpython=no", "app.py"),
        cwd=tmp_path,
        env={"CCFLAGS": "-O0", "NUITKA_CACHE_DIR": tmp_path / "cache"},
        timeout=900,
    )
    done = support.run(tmp_path / "app.bin", env=support.agent_env(tmp_path / "trace"))
    assert done.stdout == "ran\n"
    assert notes(support.Trace(tmp_path / "trace")).count("Nuitka compiled can't be seen") == 1
