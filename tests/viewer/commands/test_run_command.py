"""`pytrace run`, with the real agent."""

import shutil

from support import AGENT, VIEWER, Trace, perfetto, pytrace, run


def test_run_sets_the_environment_and_becomes_the_command(tmp_path):
    library = (VIEWER.parents[1] / "agent" / AGENT.name).resolve()
    earlier = {"LD_PRELOAD": "libm.so.6", "PYTRACE_FIRST_PID": "1"}
    flags = ["-o", "out", "--max-size=5M", "--quiet"]
    done = pytrace("run", *flags, "sh", "-c", "env; exit 7", cwd=tmp_path, env=earlier, status=7)
    env = dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)
    assert env["LD_PRELOAD"] == f"libm.so.6:{library}"
    assert env["PYTRACE_OUTPUT"] == str(tmp_path / "out")
    assert (env["PYTRACE_MAX_SIZE"], env["PYTRACE_QUIET"]) == ("5M", "1")
    assert "PYTRACE_FIRST_PID" not in env
    assert pytrace("run", "--print-library").stdout == f"{library}\n"
    assert "put 'python' before" in pytrace("run", "absent.py", status=127).stderr


def test_a_real_program_from_an_awkward_directory_to_perfetto(tmp_path, one_python):
    home = tmp_path / "my tools: $LIB"
    for source, folder in [(VIEWER, "viewer"), (AGENT, "agent")]:
        (home / folder).mkdir(parents=True)
        shutil.copy(source, home / folder)
    (tmp_path / "app.py").write_text("def f(n):\n    return n and f(n - 1)\nf(2)\nf(0)\n")
    command = [home / "viewer/pytrace", "run", "-o", "out", "--", one_python.path, "app.py"]
    run(*command, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert Trace(tmp_path / "out").rows()["f"]["calls"] == 4
    output = tmp_path / "out.json"
    pytrace("convert", tmp_path / "out", "-o", output, "--include=app.py")
    assert perfetto.import_errors(output) == {}
    assert perfetto.slice_tree(output) == "<module>\n  f\n    f\n      f\n  f\n"
