"""For tests with other tools: a small workload, and a check that tracing changes no output."""

import textwrap

import pytest

import support
from support import interpreters

WORK = """\
def leaf(n):
    return n + 1

def numbers():
    yield leaf(0)
    yield leaf(1)

def fails():
    raise KeyError

def work():
    total = sum(numbers())
    try:
        fails()
    except KeyError:
        total += leaf(total)
    if total < 0:
        total = 0
    return total
"""
WORK_TREE = """\
work
  numbers
    leaf
  numbers
    leaf
  numbers
  fails
  leaf
"""
# The lines of work() that tests stop at or expect to be missed.
HANDLER_LINE, UNREACHED_LINE = 16, 18


def with_work(source):
    return WORK + textwrap.dedent(source)


def module_tree(*subtrees):
    return "<module>\n" + textwrap.indent("".join(subtrees), "  ")


def as_untraced(trace, python, source, *, flags=(), args=(), **options):
    """Traces a program, and requires the output and status of an untraced run of the same file."""
    result = trace(python, source, flags=flags, args=args, **options)
    scratch = result.dir.parent
    plain = support.run(python.path, *flags, scratch / "app.py", *args, cwd=scratch, **options)
    assert result.stdout == plain.stdout
    assert result.stderr == plain.stderr
    return result


def _spread():
    names = sorted(interpreters.matrix())
    firsts = (
        next((name for name in names if name.split("-")[0] == series), None)
        for series in ("3.9", "3.11", "3.13", "3.14")
    )
    return [name for name in firsts if name] or names[:1]


# For tools that are slow to install: an early and a late Python version for each kind of hook.
spread_of_pythons = pytest.mark.parametrize("name", _spread())


def with_tools(name):
    python = interpreters.find(name)
    if python is None:
        pytest.skip(f"Python {name} was not found; tests/run.sh --full fetches it")
    return python.with_packages("coverage", "cython", "debugpy")
