"""The constants with which values are read agree with each interpreter's own headers."""

from pathlib import Path

import pytest

from support import compile_c


def test_constants_agree_with_the_headers(python, tmp_path):
    if not (python.include_dir / "Python.h").exists():
        pytest.skip(f"Python {python.name} has no headers")
    source = Path(__file__).with_name("object_constants_check.c")
    folders = ("", "internal", "internal/mimalloc")
    compile_c(source, tmp_path / "check", *(f"-I{python.include_dir / each}" for each in folders))
