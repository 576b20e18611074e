"""Below a certain depth another hook sees the calls, and the trace is the same as near the top."""

import textwrap

import pytest

from support import run

PRELUDE = """
import sys
sys.setrecursionlimit(100_000)
def at_depth(n, function): return at_depth(n - 1, function) if n else function()
def leaf(): pass
"""
DEEP = 3000

SCENES = {
    "generators": """
        def numbers():
            try: yield leaf()
            except KeyError: yield leaf()
        def scene():
            thrown, closed, unstarted = numbers(), numbers(), numbers()
            next(thrown); thrown.throw(KeyError()); list(thrown)
            next(closed); closed.close()
            try: unstarted.throw(ValueError())
            except ValueError: pass
        """,
    "exceptions": """
        def fail(): leaf(); raise KeyError
        def scene():
            try: fail()
            except KeyError: leaf()
        """,
    "asyncio": """
        import asyncio
        async def job(): leaf(); await asyncio.sleep(0); leaf()
        async def main(): await asyncio.gather(job(), job())
        def scene(): asyncio.run(main())
        """,
    "fork": """
        import os
        def scene():
            child = os.fork()
            leaf()
            if child: os.waitpid(child, 0)
            else: os._exit(0)
        """,
    "cProfile starts": """
        import cProfile
        def scene():
            profile = cProfile.Profile()
            profile.runcall(leaf); leaf()
            print(sorted(getattr(e.code, "co_name", e.code) for e in profile.getstats()))
        """,
    "a profile function starts": """
        def scene():
            events = []
            sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
            leaf(); sys.setprofile(None); leaf()
            print(events, sys.getprofile(), sys.gettrace())
        """,
    "a profile function runs": """
        events = []
        def scene(): leaf(); print(events[-3:])
        sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
        """,
    "a trace function starts": """
        def scene():
            events = []
            def note(frame, event, _): events.append((event, frame.f_lineno)); return note
            sys.settrace(note); leaf(); sys.settrace(None); leaf()
            print(events)
        """,
    "an audit hook listens": """
        heard = []
        sys.addaudithook(lambda event, _: event.startswith("sys.set") and heard.append(event))
        def scene(): leaf(); print(heard)
        """,
}


def counts(result):
    rows = result.rows()
    del rows["at_depth"]
    return {name: (row["calls"], row["resumes"]) for name, row in rows.items()}


def program(scene, depth):
    return f"{PRELUDE}{textwrap.dedent(scene)}\nat_depth({depth}, scene)\nleaf()\n"


@pytest.mark.pythons(max=(3, 11))
@pytest.mark.parametrize("scene", SCENES)
def test_the_same_calls_as_near_the_top(python, trace, scene):
    shallow, deep = (trace(python, program(SCENES[scene], depth)) for depth in (1, DEEP))
    assert deep.stdout == run(python.path, deep.dir.parent / "app.py").stdout
    assert (deep.stderr, deep.summary()["truncated"]) == ("", False)
    assert counts(deep) == counts(shallow)
    assert deep.rows()["at_depth"]["calls"] == DEEP + 1
    assert deep.tree("--max-depth", "2") == shallow.tree("--max-depth", "2")


@pytest.mark.pythons(max=(3, 11))
def test_c_calls_and_lines_go_on(python, trace):
    source = (
        PRELUDE
        + f"""
def scene():
    for _ in range(7): divmod(1, 1)
at_depth({DEEP}, scene); scene()
"""
    )
    result = trace(python, source, env={"events": "c", "lines": "scene"})
    (row,) = result.summary("--include", "divmod")["functions"]
    (table,) = result.report("lines")["functions"]
    assert (row["calls"], [line["hits"] for line in table["lines"] if line["hits"]]) == (14, [16])


@pytest.mark.pythons(min=(3, 11), max=(3, 11))
def test_a_program_with_both_functions_runs_and_the_loss_is_noted(python, trace):
    source = f"""
def ignore(*_): pass
sys.setprofile(ignore); sys.settrace(ignore)
print(at_depth({DEEP}, lambda: 5)); leaf()
"""
    result = trace(python, PRELUDE + source)
    assert result.stdout == "5\n"
    assert result.stderr.count("calls are missing: in deep recursion") == 1
    assert result.summary()["truncated"]
    assert result.tree("--max-depth", "2") == "<module>\n  at_depth\n  leaf\n"


@pytest.mark.full
def test_greenlets_switch_between_deep_and_shallow(python, trace):
    source = f"""
import greenlet
main = greenlet.getcurrent()
def scene():
    for _ in range(5): leaf(); main.switch()
workers = [greenlet.greenlet(lambda n=n: at_depth(n, scene)) for n in ({DEEP}, 1, {DEEP})]
while not workers[0].dead:
    for worker in workers: worker.switch(); leaf()
"""
    result = trace(python.with_packages("greenlet"), PRELUDE + source)
    rows = result.rows()
    assert (rows["leaf"]["calls"], rows["at_depth"]["calls"]) == (15 + 18, 2 * DEEP + 4)
    assert (result.stderr, rows["at_depth"]["unfinished"]) == ("", 0)
