"""Small programs and their exact call trees, on every interpreter."""

import collections
import csv
import json
import re
import textwrap

import pytest

import support
from support import decoder

pytestmark = pytest.mark.hooks("interpreter")


def plain(tree):
    """Without the qualifiers that only newer interpreters know."""
    return re.sub(r"(?m)^( *).*\.", r"\1", tree)


def expect(result, tree):
    assert plain(result.tree()) == textwrap.dedent(tree).lstrip("\n")
    assert result.stderr == ""


def counts(row):
    return row["calls"], row["resumes"], row["unfinished"]


def test_recursion(python, trace):
    result = trace(
        python,
        """
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        fib(3)
        """,
    )
    expect(
        result,
        """
        <module>
          fib
            fib
              fib
              fib
            fib
        """,
    )
    fib = result.rows()["fib"]
    assert (fib["calls"], fib["subcalls"], fib["line"], fib["module"]) == (5, 4, 2, "__main__")
    assert fib["total_ns"] == fib["self_ns"] == fib["max_ns"]


def test_exceptions(python, trace):
    result = trace(
        python,
        """
        def fail(): raise KeyError
        def cleanup(): pass
        def middle():
            try: fail()
            finally: cleanup()
        def catch():
            try: middle()
            except KeyError: cleanup()
        catch()
        cleanup()
        """,
    )
    expect(
        result,
        """
        <module>
          catch
            middle
              fail
              cleanup
            cleanup
          cleanup
        """,
    )


def test_generator_send_throw_and_close(python, trace):
    result = trace(
        python,
        """
        def got(): pass
        def caught(): pass
        def closed(): pass
        def generator():
            try:
                yield
                got()
                try: yield
                except KeyError: caught()
                yield
            finally: closed()
        def never_started(): yield
        def thrown_into(): yield
        unused = never_started()
        g = generator()
        next(g); g.send(1); g.throw(KeyError); g.close()
        try: thrown_into().throw(KeyError)
        except KeyError: pass
        import os; os._exit(0)
        """,
    )
    expect(
        result,
        """
        <module>
          generator
          generator
            got
          generator
            caught
          generator
            closed
          thrown_into
        """,
    )
    assert counts(result.rows()["generator"]) == (1, 3, 0)
    assert counts(result.rows()["thrown_into"]) == (1, 0, 0)


def test_coroutines(python, trace):
    result = trace(
        python,
        """
        import types
        @types.coroutine
        def pause(): yield
        async def numbers():
            yield 1
        async def inner():
            await pause()
        async def outer():
            await inner()
            async for _ in numbers(): pass
        c = outer()
        c.send(None)
        try: c.send(None)
        except StopIteration: pass
        """,
    )
    expect(
        result,
        """
        <module>
          outer
            inner
              pause
          outer
            inner
              pause
            numbers
            numbers
        """,
    )
    rows = result.rows()
    assert {counts(rows[name]) for name in ("outer", "inner", "pause", "numbers")} == {(1, 1, 0)}


def test_comprehensions(python, trace):
    result = trace(
        python,
        """
        def f(x): return x
        [f(x) for x in range(2)]
        sum(f(x) for x in range(1))
        """,
    )
    inlined = python.version >= (3, 12)
    listed = "  f\n  f\n" if inlined else "  <listcomp>\n    f\n    f\n"
    expect(result, f"<module>\n{listed}  <genexpr>\n    f\n  <genexpr>\n")


def test_classes_and_special_methods(python, trace):
    result = trace(
        python,
        """
        def default(): pass
        class Box:
            size = default()
            def __init__(self): pass
            def __getitem__(self, key): return self.value
            @property
            def value(self): return 1
        Box()[0]
        """,
    )
    expect(
        result,
        """
        <module>
          Box
            default
          __init__
          __getitem__
            value
        """,
    )
    assert ("Box.value" if python.version >= (3, 11) else "value") in result.rows()


def test_specialized_call_sites_miss_nothing(python, trace):
    """The interpreter inlines these once they are warm, some past the frame hook."""
    result = trace(
        python,
        """
        def index(box): return box[0]
        for _ in range(1000): index([1])
        class Box:
            def __init__(self): pass
            def __getitem__(self, key): return key
            def __getattr__(self, name): return name
            @property
            def value(self): return 1
        def assigned(self, key): return key
        Late = type("Late", (), {"__getitem__": assigned})
        def steps():
            yield from range(1000)
        for _ in steps():
            box = Box()
            index(box), box.value, box.missing, Late()[0]
        """,
    )
    calls = {name.split(".")[-1]: row["calls"] for name, row in result.rows().items()}
    for name in ("__init__", "__getitem__", "__getattr__", "value", "assigned"):
        assert calls[name] == 1000, name
    assert counts(result.rows()["steps"]) == (1, 1000, 0)


def test_functions_whose_addresses_are_reused(python, trace):
    result = trace(
        python,
        """
        import types
        template = compile("def f(): pass", "made.py", "exec")
        body = next(c for c in template.co_consts if isinstance(c, types.CodeType))
        addresses = set()
        for n in range(100_000):
            names = {"co_name": f"f{n}"}
            if hasattr(body, "co_qualname"): names["co_qualname"] = f"f{n}"
            code = body.replace(**names)
            addresses.add(id(code))
            for _ in range(1 + n % 3): exec(code, {})
        print(len(addresses))
        """,
    )
    assert int(result.stdout) < 50_000
    table = support.pytrace("summary", result.dir, "--format", "csv", "--include", "made.py").stdout
    rows = csv.DictReader(table.splitlines())
    made = {row["name"]: int(row["calls"]) for row in rows}
    assert made == {f"f{n}": 1 + n % 3 for n in range(100_000)}


ORACLE = """
    import argparse, ast, asyncio, collections, dataclasses, decimal, difflib, fractions, gc
    import inspect
    import json, pprint, re, sys, textwrap, tokenize, io

    async def chatter():
        queue = asyncio.Queue()
        async def give():
            for n in range(50): await queue.put(n)
        async def take():
            for _ in range(50): await queue.get()
        await asyncio.gather(give(), take())

    def workload():
        source = inspect.getsource(textwrap)
        tree = ast.parse(source)
        ast.dump(tree)
        tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
        lines = source.splitlines()
        list(difflib.unified_diff(lines, lines[::2]))
        pprint.pformat([tuple(token) for token in tokens[:300]])
        json.dumps([token.string for token in tokens], indent=1)
        sum(fractions.Fraction(1, n) for n in range(1, 200))
        re.compile(r"(?P<a>x|y+)*[^a-f]{2,5}\\\\d(?=z)")
        dataclasses.make_dataclass("Point", "xy", order=True)(1, 2)
        asyncio.run(chatter())

    seen = collections.Counter()
    def oracle(frame, event, _):
        if event == "call":
            code = frame.f_code
            seen[code.co_filename, code.co_firstlineno, code.co_name] += 1

    def before(): pass
    def after(): pass
    gc.disable()
    if sys.argv[1] == "oracle":
        sys.setprofile(oracle)
    before()
    workload()
    after()
    sys.setprofile(None)
    print(json.dumps(list(seen.items())))
"""


def code_name(symbol, python):
    """The function's co_name, which is all that the oracle knows."""
    name = symbol.name.partition(" #")[0].split(".")[-1]
    is_constructor = symbol.module.startswith("namedtuple_") and name == "__new__"
    return "<lambda>" if is_constructor and python.version >= (3, 9) else name


def test_counts_equal_a_profile_function_in_an_untraced_run(python, trace):
    result = trace(python, ORACLE, args=["traced"], env={"PYTHONHASHSEED": "1"})
    app = result.dir.parent / "app.py"
    untraced = support.run(python.path, app, "oracle", env={"PYTHONHASHSEED": "1"})
    expected = {tuple(key): count for key, count in json.loads(untraced.stdout)}

    (image,) = decoder.read_directory(result.dir)
    calls = [call.symbol for call in image.calls if call.symbol.kind == "python"]
    names = [symbol.name for symbol in calls]
    during = calls[names.index("before") : names.index("after") + 1]
    found = collections.Counter((s.file, s.line, code_name(s, python)) for s in during)
    assert len(expected) > 250
    assert dict(found) == expected


def test_a_sleep_agrees_with_perf_counter(python, trace):
    """The best of several, since the thread can lose its core between the two clocks' readings."""
    result = trace(
        python,
        """
        from time import perf_counter_ns, sleep
        def nap(): sleep(0.05)
        for _ in range(5):
            start = perf_counter_ns()
            nap()
            print(perf_counter_ns() - start)
        """,
    )
    (image,) = decoder.read_directory(result.dir)
    traced = [call.end - call.start for call in image.calls if call.symbol.name == "nap"]
    gaps = [int(line) - ns for line, ns in zip(result.stdout.split(), traced)]
    assert len(gaps) == 5
    assert min(traced) >= 50_000_000 - 20_000
    assert -20_000 < min(gaps) < 1_000_000


@pytest.mark.parametrize("name", ['q"uo\\te', "new\nline", "emoji 🐍", "raw \udcff byte"])
def test_odd_names_are_kept(python, trace, name):
    result = trace(
        python,
        f"""
        import threading
        name = {name!a}
        def f(): pass
        qualified = {{"co_qualname": name}} if hasattr(f.__code__, "co_qualname") else {{}}
        f.__code__ = f.__code__.replace(co_name=name, co_filename=name + ".py", **qualified)
        thread = threading.Thread(target=f, name=name)
        thread.start(); thread.join()
        """,
    )
    (image,) = decoder.read_directory(result.dir)
    (call,) = [call for call in image.calls if call.symbol.name == name]
    assert call.symbol.file == name + ".py"
    assert image.thread_names[call.thread] == name
