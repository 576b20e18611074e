"""The tables of offsets agree with each interpreter's own headers."""

from pathlib import Path

import pytest

from support import ROOT, compile_c, run


@pytest.mark.parametrize("name", ["layout", "contents"])
def test_layout_agrees_with_the_headers(python, tmp_path, name):
    if not (python.include_dir / "Python.h").exists():
        pytest.skip(f"Python {python.name} has no headers")
    source = Path(__file__).with_name(f"{name}_check.c")
    table = ROOT / "agent" / "cpython" / f"{name}.c"
    includes = [f"-I{python.include_dir}", f"-I{python.include_dir}/internal"]
    program = compile_c(source, tmp_path / "check", table, *includes)
    *lines, used = run(program).stdout.splitlines()
    rows = [line.split() for line in lines]
    assert {name: ours for name, ours, _ in rows} == {name: theirs for name, _, theirs in rows}
    assert sum(name.islower() and ours != "0" for name, ours, _ in rows) == int(used)
