"""Different functions have rows of their own, and one function has one row."""

import json
import sys

import pytest

from support import agent_env, decoder, pytrace, run


def calls(result, *flags):
    rows = result.summary("--include", "@app", *flags)["functions"]
    return {row["name"].rpartition("<locals>.")[2]: row["calls"] for row in rows}


def counts_of(result, pattern):
    """The calls of each matching row, in the order of their names, which must all differ."""
    rows = result.summary("--include", pattern)["functions"]
    assert len({row["name"] for row in rows}) == len(rows)
    return [row["calls"] for row in sorted(rows, key=lambda row: row["name"])]


def test_generated_methods_are_named_by_their_classes(python, trace):
    source = """
        import collections, dataclasses, os
        @dataclasses.dataclass
        class Fast: a: int = 0
        @dataclasses.dataclass
        class Slow: a: int = 0
        class Child(Slow): pass
        @dataclasses.dataclass
        class Forks:
            def __post_init__(self):
                if not hasattr(Forks, "child"): Forks.child = os.fork()
        Point = collections.namedtuple("Point", "x y")
        for _ in range(10): Fast()
        Child(), Slow(), Slow(), repr(Slow()), Point(1, 2), Forks()
        if not Forks.child: Forks(), Fast(), os._exit(0)
        os.wait()
        """
    rows = trace(python, source).summary("--include", "<string>")["functions"]
    found = {row["name"]: row["calls"] for row in rows if "__main__" in row["module"]}
    found = {name: count for name, count in found.items() if name.endswith(("init__", "repr__"))}
    assert found == {
        "Fast.__init__": 11,
        "Slow.__init__": 4,
        "Slow.__repr__": 1,
        "Forks.__init__": 2,
    }
    assert [row["calls"] for row in rows if row["name"] == "Point.__new__"] == [1]


@pytest.mark.full
def test_attrs_methods(main_pythons, trace):
    source = """
        import attrs
        @attrs.define
        class Fast: a: int = 0
        @attrs.define
        class Slow: a: int = 0
        Fast(), Fast(), Slow()
        """
    found = calls(trace(main_pythons.with_packages("attrs"), source))
    assert (found["Fast.__init__"], found["Slow.__init__"]) == (2, 1)


def test_a_closure_of_many_classes_is_not_named_by_one(python, trace):
    source = """
        exec('''def add_init(cls):
            def __init__(self): pass
            cls.__init__ = __init__
            return cls''')
        add_init(type("A", (), {}))(), add_init(type("B", (), {}))()
        """
    assert calls(trace(python, source))["__init__"] == 2


def test_renamed_wrappers(python, trace):
    source = """
        def renaming(name):
            def wrapper(): pass
            wrapper.__code__ = wrapper.__code__.replace(co_name=name)
            return wrapper
        renaming("w_load")(), renaming("w_load")(), renaming("w_parse")()
        """
    found = calls(trace(python, source))
    assert (found["w_load"], found["w_parse"]) == (2, 1)


PAIRS = [
    ("a + 1", "a - 1"),
    ("a + 1000", "a + 2000"),
    ("a + 1.5", "a + 2.5"),
    ("a + 1j", "a + 2j"),
    ("'\\xe9'", "'\\xe8'"),
    ("b'x'", "b'y'"),
    ("(1, (2, 3))", "(1, (2, 4))"),
    ("a in {'x', 'y'}", "a in {'x', 'z'}"),
    ("[a][0:1]", "[a][0:2]"),
    ("a.real", "a.imag"),
    ("(1, 2)", "(2, 1)"),
    ("a in {1, 4}", "a in {2, 3}"),
    ("a + (1 + 2j)", "a + (2 + 1j)"),
]


def test_the_smallest_difference_gives_a_row(python, trace):
    source = f"""
        for number, pair in enumerate({PAIRS!r}):
            for body, count in zip(pair * 2, [1, 2, 1, 2]):
                exec(f"def pair{{number}}(a): return {{body}}")
                for _ in range(count): globals()[f"pair{{number}}"](1)
        """
    assert counts_of(trace(python, source), "pair*") == [2, 4] * len(PAIRS)


def test_two_on_one_line(python, trace):
    source = """
        def outer(x, y):
            first, second = lambda: x, lambda: y
            first(), second(), second()
            return sum(i for i in [x]), sum(-i for i in [y])
        outer(1, 2)
        """
    result = trace(python, source, env={"include": "@app"})
    assert counts_of(result, "<lambda>") == [1, 2]
    assert counts_of(result, "<genexpr>") == [1, 1]
    assert decoder.totals_of_rows(result.summary("--show-importlib")["functions"]) == (
        decoder.totals(decoder.read_directory(result.dir))
    )


def test_frozen_lambdas_on_one_line(python, trace):
    source = """
        code = compile("def both(): return lambda: 1, lambda: 2", "<frozen sample>", "exec")
        scope = {"__name__": "sample"}
        exec(code, scope)
        first, second = scope["both"]()
        first(), second(), second()
        """
    assert counts_of(trace(python, source, env={"include": "sample"}), "<lambda>") == [1, 2]


def test_a_reloaded_function_has_a_table_for_each_version(python, trace):
    source = """
        import importlib, pathlib, sys
        sys.dont_write_bytecode = True
        file = pathlib.Path("hot.py")
        file.write_text("def work():\\n    return 1\\ndef same():\\n    pass\\n")
        import hot
        for _ in range(3): hot.work(), hot.same()
        file.write_text("def work():\\n    return 2\\ndef same():\\n    pass\\n")
        importlib.reload(hot)
        for _ in range(5): hot.work(), hot.same()
        """
    functions = trace(python, source, env={"lines": "work,same"}).report("lines")["functions"]
    assert {f["name"]: (f["lines"][1]["source"], f["lines"][1]["hits"]) for f in functions} == {
        "work": ("    return 1", 3),
        "work #2": ("    return 2", 5),
        "same": ("    pass", 8),
    }


def test_one_row_across_processes(python, trace):
    source = """
        import os, subprocess, sys
        pair = lambda x: x in {"a", "b", "c", "d"}, lambda x: [x for x in "long text"]
        if sys.argv[1:]:
            pair[1](0), pair[0](0)
            sys.exit()
        for _ in range(5000): pair[0](0)
        for seed in "12":
            os.environ["PYTHONHASHSEED"] = seed
            subprocess.run([sys.executable, __file__, "x"])
        if not os.fork(): pair[0](0), os._exit(0)
        os.wait()
        """
    result = trace(python, source, env={"include": "@app"})
    assert sorted(counts_of(result, "<lambda>")) == [2, 5003]


def test_one_row_across_versions_of_python(python, trace):
    source = f"""
        import subprocess, sys
        def work(): return [1]
        work()
        if not sys.argv[1:]: subprocess.run([{sys.executable!r}, __file__, "x"])
        """
    assert counts_of(trace(python, source), "work") == [2]


def test_ever_new_code_has_a_bounded_number_of_rows(one_python, trace):
    result = trace(one_python, "for i in range(3000): eval(f'lambda: {i}')()")
    rows = result.summary("--include", "<lambda>")["functions"]
    found = {row["name"]: row["calls"] for row in rows if row["file"] == "<string>"}
    assert (len(found), found["<lambda> #1000"], found["<lambda> #other"]) == (1001, 1, 2000)


def test_diff_follows_functions_through_an_edit(python, tmp_path):
    programs = {
        "before": "a, b = lambda: 1, lambda: 2\ndef work(): return 1\na(), b(), b(), work()\n",
        "after": "\na, b = lambda: 1, lambda: 3\ndef work(): return 2\n"
        "b(), b(), b(), b(), a(), a(), a(), work()\n",
    }
    for name, text in programs.items():
        (tmp_path / "app.py").write_text(text)
        run(python.path, "app.py", cwd=tmp_path, env=agent_env(tmp_path / name, include="app.py"))
    flags = "--format", "json", "--include", "<lambda>,work"
    rows = json.loads(pytrace("diff", *(tmp_path / name for name in programs), *flags).stdout)
    pairs = [(row["before_calls"], row["after_calls"]) for row in rows["functions"]]
    assert sorted(pairs) == [(1, 1), (1, 3), (2, 4)]
