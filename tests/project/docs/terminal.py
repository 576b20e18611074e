"""A reader's terminal: a copy of examples/, with pytrace and the packages that commands need."""

import os
import re
import shlex
import shutil

from support import AGENT, ROOT, VIEWER, need, run

# Each has a venv of its own, which other tests share.
PACKAGES = {"gevent", "greenlet", "line_profiler", "numba", "numpy", "pandas", "uvloop"}
OPEN_MPI = "--allow-run-as-root --bind-to none --mca btl self,vader --mca oob_tcp_if_include lo"


def packages_for(commands):
    """The packages that the commands, or the examples that they name, import."""
    text = "\n".join(commands)
    examples = re.findall(r"examples/[\w/]+\.py", text)
    text += "".join((ROOT / name).read_text() for name in examples if (ROOT / name).exists())
    return sorted(PACKAGES.intersection(re.findall(r"(?:import|from|-m) (\w+)", text)))


def uses_mpi(commands):
    return any(re.search(r"\bmpirun\b", command) for command in commands)


def _link_python(directory, path):
    directory.mkdir()
    for name in ("python", "python3"):
        (directory / name).symlink_to(path)
    return directory


def _add_mpirun(directory, scratch):
    """Its ranks get the Python that Debian's mpi4py is for, and talk over loopback only."""
    system = shlex.quote(str(_link_python(scratch / "system", "/usr/bin/python3")))
    launcher = f"{need('mpirun.openmpi')} {OPEN_MPI}"
    script = directory / "mpirun"
    script.write_text(f'#!/bin/sh\nunset PYTHONPATH\nPATH={system}:$PATH exec {launcher} "$@"\n')
    script.chmod(0o755)


def type_in(commands, python, scratch):
    """Runs the commands in one shell in scratch/work, and gives the standard output of each."""
    work = scratch / "work"
    shutil.copytree(ROOT / "examples", work / "examples")
    tools = _link_python(scratch / "bin", python.path)
    if uses_mpi(commands):
        _add_mpirun(tools, scratch)
    venvs = [python.with_packages(name).path.parents[1] for name in packages_for(commands)]
    sites = [site for venv in venvs for site in venv.glob("lib/python*/site-packages")]
    env = {
        "PATH": os.pathsep.join(map(str, (tools, VIEWER.parent, os.environ["PATH"]))),
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT / "agent/python", *sites))),
        "LD_LIBRARY_PATH": AGENT.parent,
    }
    # `set -e` alone lets the first half of `a && b` fail.
    script = "set -e -o pipefail\n" + "".join(
        f"echo {shlex.quote('$ ' + command)} >&2\n{command}\n(exit $?)\nprintf '\\0'\n"
        for command in commands
    )
    (scratch / "commands.sh").write_text(script)
    done = run("bash", scratch / "commands.sh", cwd=work, env=env)
    outputs = done.stdout.split("\0")[:-1]
    assert len(outputs) == len(commands), f"the shell ended early:\n{done.stderr}"
    return outputs
