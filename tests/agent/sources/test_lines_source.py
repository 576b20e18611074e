"""PYTRACE_LINES, `pytrace lines` and the lprof format."""

import json

import pytest

from support import pytrace, run
from support.decoded import notes, plain

MS = 1_000_000

pytestmark = pytest.mark.hooks("interpreter")

CHOSEN = """
import asyncio, collections, json, sys, threading
def unchosen():
    return 1
def chosen_loops(n):
    total = 0
    for i in range(n):
        if i % 3:
            continue
        total += unchosen()
    for i in range(4): total += i
    while total > 5: total -= 1
    return (total +
            unchosen())
def chosen_recursion(n):
    if n:
        chosen_recursion(n - 1)
    return n
def chosen_generator():
    for i in range(3):
        try:
            yield i
        except KeyError:
            pass
async def chosen_coroutine():
    for _ in range(2):
        await asyncio.sleep(0)
    return 1
def chosen_failure():
    try:
        with open("/"):
            pass
    finally:
        unchosen()
def work():
    chosen_loops(300), chosen_recursion(20)
    each = chosen_generator()
    next(each), each.throw(KeyError), list(each)
    asyncio.run(chosen_coroutine())
    try: chosen_failure()
    except OSError: pass
hits = collections.Counter()
def count(frame, event, arg):
    if frame.f_code.co_name.startswith("chosen"):
        hits[frame.f_lineno] += event == "line"
        return count
if sys.argv[1:]:
    sys.settrace(count), threading.settrace(count)
thread = threading.Thread(target=work)
thread.start(), thread.join(), work()
print(json.dumps(sorted((+hits).items())))
"""


def lines_of(result):
    return {
        (plain(function["name"]), line["line"]): line
        for function in result.report("lines")["functions"]
        for line in function["lines"]
        if line["hits"]
    }


def by_source(result):
    return {line["source"].strip(): line for line in lines_of(result).values()}


def test_hits_equal_those_of_settrace(python, trace):
    result = trace(python, CHOSEN, env={"lines": "chosen_*"})
    expected = json.loads(run(python.path, result.dir.parent / "app.py", "1").stdout)
    assert (
        sorted([number, line["hits"]] for (_, number), line in lines_of(result).items()) == expected
    )
    assert result.tree() == trace(python, CHOSEN).tree()


def test_times(python, trace):
    source = """
        import asyncio, time
        def nap(): time.sleep(0.01)
        def chosen_recursion(n):
            nap()
            if n:
                chosen_recursion(n - 1)
        def chosen_generator():
            (yield), nap()
            yield
        async def inner():
            await asyncio.sleep(0)
            nap()
        async def chosen_coroutine():
            await inner()
        chosen_recursion(2)
        each = chosen_generator()
        next(each), time.sleep(0.1), next(each)
        asyncio.run(chosen_coroutine())
        """
    result = trace(python, source, env={"lines": "chosen_*"})
    lines, rows = by_source(result), result.rows()
    assert lines["nap()"]["total_ns"] >= 30 * MS
    assert lines["chosen_recursion(n - 1)"]["total_ns"] >= 20 * MS
    assert (
        lines["chosen_recursion(n - 1)"]["total_ns"]
        <= rows["chosen_recursion"]["total_ns"] - 10 * MS
    )
    assert 10 * MS <= lines["(yield), nap()"]["total_ns"] <= rows["chosen_generator"]["total_ns"]
    assert 10 * MS <= lines["await inner()"]["total_ns"] <= rows["chosen_coroutine"]["total_ns"]


def test_a_script_for_kernprof(python, trace):
    source = """
        import functools
        def wrap(function): return functools.wraps(function)(lambda: function())
        @profile
        def plain(): return 1
        @profile
        @wrap
        def wrapped(): return 2
        class Box:
            @profile
            @staticmethod
            def static(): return 3
            @property
            @profile
            def size(self): return 4
        def added(): return 5
        def left(): return 6
        added()
        profile.add_function(added)
        with profile:
            plain(), wrapped(), Box.static(), Box().size, added(), left()
        """
    result = trace(python, source, env={"lines": "@Profile", "include": "@app"})
    names = {name for name, _ in lines_of(result)}
    assert names == {"plain", "wrapped", "<lambda>", "static", "size", "added"}
    assert result.stderr == ""


def test_no_built_in_unless_asked(one_python, trace):
    source = "import builtins; print(hasattr(builtins, 'profile'))"
    assert trace(one_python, source, env={"lines": "<module>"}).stdout == "False\n"


def test_the_source_is_in_the_trace(python, trace):
    source = '''
        import linecache
        def chosen(a):
            text = """
        flush left"""
            return max(
                a, 2,
            )

        def other(): pass
        chosen(1)
        cell = "x = 0\\ndef chosen_cell():\\n    return 'größe'\\n"
        linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(True), "<cell>")
        exec(compile(cell, "<cell>", "exec")), chosen_cell()
        '''
    result = trace(python, source, env={"lines": "chosen*"})
    (result.dir.parent / "app.py").write_text("edited\n" * 20)
    text = pytrace("lines", result.dir).stdout
    for line in ("def chosen(a):", 'flush left"""', "    )\n", "return 'größe'", "Line Contents"):
        assert line in text
    assert "edited" not in text
    assert "other" not in text


def test_a_forked_child_goes_on_in_its_line(python, trace):
    source = """
        import os
        def chosen():
            child = os.fork()
            value = 1
            if child: os.wait()
        chosen()
        """
    lines = by_source(trace(python, source, env={"lines": "chosen"}))
    assert (lines["child = os.fork()"]["hits"], lines["value = 1"]["hits"]) == (1, 2)


def test_the_programs_own_tracer_wins(python, trace):
    source = """
        import sys
        def chosen():
            return sys.gettrace()
        seen = []
        def tracer(frame, event, arg):
            seen.append(event)
            return tracer
        sys.settrace(tracer), chosen(), sys.settrace(None)
        print(seen, chosen())
        """
    result = trace(python, source, env={"lines": "chosen"})
    assert result.stdout == "['call', 'line', 'return'] None\n"
    shares_slot = python.version < (3, 12)
    assert by_source(result)["return sys.gettrace()"]["hits"] == 2 - shares_slot
    assert any(note.startswith("lines are missing") for note in notes(result)) == shares_slot


@pytest.mark.full
def test_line_profiler_reads_the_file_and_agrees(one_python, trace, tmp_path):
    python = one_python.with_packages("line-profiler")
    source = """
        from line_profiler import profile
        @profile
        def work():
            total = 0
            for i in range(7):
                total += i
            return total
        work()
        """
    result = trace(python, source, env={"lines": "@profile"})
    pytrace("convert", result.dir, "-o", tmp_path / "ours.lprof")
    run(
        python.path,
        "-m",
        "kernprof",
        "-l",
        "-o",
        "theirs.lprof",
        result.dir.parent / "app.py",
        cwd=tmp_path,
    )

    def hits(text):
        return [row.split()[:2] for row in text.partition("=====\n")[2].splitlines() if row.strip()]

    ours, theirs = (
        hits(run(python.path, "-m", "line_profiler", tmp_path / f"{name}.lprof").stdout)
        for name in ("ours", "theirs")
    )
    assert ours == theirs == hits(pytrace("lines", result.dir).stdout)[: len(theirs)]
    assert ["6", "8"] in ours
