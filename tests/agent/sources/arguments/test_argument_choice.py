"""Which calls and names PYTRACE_ARGS records, and what it says of a list that does not fit."""

import pytest

from support import decoded, pytrace
from support.api_programs import run_app
from support.arguments import Described as D
from support.arguments import recorded, values
from support.traces import Trace


@pytest.mark.hooks("interpreter")
def test_every_kind_of_parameter(python, trace):
    source = """
        import types
        def f(a, /, b, *rest, c, d=4, **more):
            local = 0
            def inner():
                return b, c, rest, more, local
            a = b = "changed"
            return [each for each in rest]
        class Shop:
            def buy(self, item):
                super().__init__()
            @classmethod
            def open(cls, cell):
                raise KeyError
        f(1, 2, 0, 0, c=3, e=5)
        Shop().buy("tea")
        try:
            Shop.open(types.CellType(1))
        except KeyError:
            pass
    """
    assert recorded(trace(python, source, env={"args": "app.py:*+return"})) == [
        *(("f", name, value) for name, value in zip("abcd", (1, 2, 3, 4))),
        ("f", "rest", D("<tuple len=2>")),
        ("f", "more", D("<dict len=1>")),
        # From 3.12 a comprehension is no function.
        *[("<listcomp>", "return", D("<list len=2>"))] * (python.version < (3, 12)),
        ("f", "return", D("<list len=2>")),
        ("buy", "self", D("<Shop>")),
        ("buy", "item", "tea"),
        ("buy", "return", D("None")),
        ("open", "cls", D("<type Shop>")),
        ("open", "cell", D("<cell>")),
    ]


@pytest.mark.hooks("interpreter")
def test_the_first_entry_and_the_final_exit_only(python, trace):
    source = """
        import types
        @types.coroutine
        def pause():
            yield
        def generator(x):
            yield lambda: x
            x = "changed"
            yield 2
            return "end"
        async def waiter(x):
            await pause()
            await pause()
            return x + 1
        async def stream(x):
            await pause()
            yield 5
        async def main():
            await waiter(7)
            async for _ in stream(9):
                pass
        list(generator(1))
        generator("never started")
        try:
            generator(b"thrown").throw(KeyError("kept"))
        except KeyError as error:
            print(error)
        list(main().__await__())
    """
    chosen = "generator:x+return,waiter:x+return,stream:x+return"
    result = trace(python, source, env={"args": chosen})
    assert result.stdout == "'kept'\n"
    assert [each for each in recorded(result) if each[2] != "never started"] == [
        ("generator", "x", 1),
        ("generator", "return", "end"),
        ("generator", "x", D("b'thrown'")),
        ("waiter", "x", 7),
        ("waiter", "return", 8),
        ("stream", "x", 9),
        ("stream", "return", D("None")),
    ]


def test_deep_recursion_and_a_forked_child(python, trace):
    source = """
        import os, sys
        sys.setrecursionlimit(20000)
        def down(n):
            return n and down(n - 1) + 1
        down(8000)
        if not os.fork():
            down(0)
            os._exit(0)
        os.wait()
    """
    found = values(trace(python, source, env={"args": "down:n+return"}))
    expected = [*range(8000, -1, -1), *range(8001)]
    assert found in ([*expected, 0, 0], [0, 0, *expected])


def test_functions_that_take_each_others_place(main_pythons, trace):
    source = """
        for i in range(300):
            names = ", ".join("abc"[: i % 3] + "x")
            eval(f"lambda {names}: 0")(*[None] * (i % 3), i)
    """
    assert values(trace(main_pythons, source, env={"args": "<lambda>:x"}))[-300:] == [*range(300)]


def test_neither_the_throttle_nor_a_filter_hides_a_chosen_function(main_pythons, trace):
    source = "def f(x): pass\ndef g(x): pass\nfor i in range(500): f(i), g(i)"
    result = trace(main_pythons, source, env={"args": "f", "throttle": "10:1s"})
    assert values(result) == [*range(500)]
    assert [result.rows()[name]["muted"] for name in "fg"] == [False, True]
    assert len(values(trace(main_pythons, source, env={"args": "f", "exclude": "@app"}))) == 500


PAIR = "def f(a, b, *rest): return 3\ndef g(c): pass\nf(1, 2); g(4)"


@pytest.mark.parametrize(
    ("chosen", "names"),
    [
        ("", ""),
        ("f", "a b rest"),
        ("f:", "a b rest"),
        (" f : b + return , g ,", "b return c"),
        ("f:a,\r\n  g:c\r\n", "a c"),
        ("f:*rest", "rest"),
        ("f:a+a,__main__.f:b+a", "a b"),
        ("@app:c", "c"),
        ("[:fg]", "a b rest c"),
        ("a:b/app.py", "a b rest c"),
        ("a:b/app.py:c", "c"),
        ("*a\\:b*", "a b rest c"),
    ],
)
def test_ways_to_write_the_list(one_python, tmp_path, chosen, names):
    (tmp_path / "a:b").mkdir()
    (tmp_path / "a:b/app.py").write_text(PAIR)
    flags = ["--args", chosen] if chosen else []
    command = ("run", "-o", "trace", *flags, "--", one_python.path, "-S", "a:b/app.py")
    result = Trace(tmp_path / "trace", stderr=pytrace(*command, cwd=tmp_path).stderr)
    found = [name for function, name, _ in recorded(result) if function in "fg"]
    assert (found, decoded.notes(result)) == (names.split(), [])


@pytest.mark.parametrize("chosen", [",", ":a", "f:a+", "f:a b", "f:a..b", "f:a-b", "f:0", "@no:a"])
def test_a_bad_list_is_refused(chosen):
    error = pytrace("run", "--args", chosen, "--", "true", status=2).stderr
    assert f"PYTRACE_ARGS is '{chosen}': expected a comma list of PATTERN or PATTERN:NAME" in error


def test_what_had_no_effect_is_reported_once(one_python, trace):
    source = f"""{PAIR}
import os
def in_child(z): pass
if not os.fork():
    in_child(1); f(1, 2); exec("def f(a, b): pass"); f(1, 2)
    os._exit(0)
os.wait()
"""
    chosen = "nothing,f:a+size.x,b,@app:z+nowhere,in_child"
    result = trace(one_python, source, env={"args": chosen, "quiet": "0"})
    messages = [
        "f in __main__ has no argument 'size'; it has a, b, rest",
        "'nothing' matched no function that ran",
        "'b' matched no function that ran; if it is an argument, put '+' before it, not ','",
        "no function that matched '@app' has an argument 'nowhere'",
    ]
    assert decoded.notes(result) == [f"PYTRACE_ARGS: {message}" for message in messages]
    assert [result.stderr.count(message) for message in messages] == [1] * 4


def test_a_function_with_too_many_parameters(one_python, trace):
    source = f"def f({', '.join(f'a{i}' for i in range(70))}): pass\nf(*range(70))"
    result = trace(one_python, source, env={"args": "f"})
    assert values(result) == [*range(64)]
    assert decoded.notes(result) == ["PYTRACE_ARGS: only the first 64 values of f are recorded"]


def test_the_python_api(main_pythons, tmp_path):
    source = """
        import pytrace
        def f(a, b):
            pytrace.instant("last")
            return a + b
        for name, chosen in (("first", ["f:a", "f:return"]), ("second", None), ("trace", "f:b")):
            with pytrace.trace(name, args=chosen) as trace:
                f(1, 2)
            print([(row["name"], row["args"]) for row in trace.summary(by="args")])
    """
    assert run_app(main_pythons, tmp_path, source, quiet=False).stdout.splitlines() == [
        "[('f', {'a': 1, 'return': 3})]",
        "[]",
        "[('f', {'b': 2})]",
    ]
