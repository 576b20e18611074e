"""The short selection of CPython's own tests has the same outcomes traced and untraced."""

import sys

import pytest

import support
from cpython_suite.__main__ import with_tests


@pytest.mark.full
@pytest.mark.parametrize("series", ["3.11", "3.13"])
def test_short_selection(series):
    if with_tests(series) is None:
        pytest.skip(f"needs a Python {series} with its test package, such as pyenv's")
    done = support.run(
        *(sys.executable, "-m", "cpython_suite", "--short", "--pythons", series),
        cwd=support.ROOT / "tests",
        env={"PYTRACE_TEST_BUILD": support.BUILD, "PYTRACE_TEST_VIEWER": support.VIEWER},
        timeout=900,
    )
    assert done.stdout.endswith(" 0 new\n")
