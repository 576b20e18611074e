"""From 3.12 the frame hook hands over to sys.monitoring, and the trace is the same either way."""

import textwrap
from pathlib import Path

import pytest

import support
from support import run

pytestmark = pytest.mark.pythons(min=(3, 12), free_threaded=False)

PRELUDE = """
import sys
sys.setrecursionlimit(100_000)
def descend(n): return descend(n - 1) if n else None
def hand_over(): descend(3000)
def leaf(): pass
"""

MOMENTS = {
    "in a recursion": """
        def recurse(n):
            if n: recurse(n - 1)
            else: hand_over()
            leaf()
        recurse(3)
        """,
    "in a generator, while others are suspended or unstarted": """
        def numbers(action):
            yield action()
            yield leaf()
        suspended, unstarted = numbers(leaf), numbers(leaf)
        next(suspended); list(numbers(hand_over)); list(suspended); list(unstarted)
        """,
    "in a generator that is thrown into": """
        def inner():
            try: yield
            except KeyError: hand_over(); raise
        def outer(): yield from inner()
        it = outer(); next(it)
        try: it.throw(KeyError())
        except KeyError: leaf()
        """,
    "while an exception unwinds": """
        def fail():
            try: raise KeyError
            finally: hand_over()
        def middle(): fail()
        try: middle()
        except KeyError: leaf()
        """,
    "in a constructor that is hot": """
        class Point:
            def __init__(self, i):
                if i == 500: hand_over()
        for i in range(1000): Point(i)
        """,
    "in an import": """
        open("helper.py", "w").write("import __main__; __main__.hand_over()")
        import helper; leaf()
        """,
    "in a task": """
        import asyncio
        async def job(action): await asyncio.sleep(0); action(); await asyncio.sleep(0); leaf()
        async def main(): await asyncio.gather(job(leaf), job(hand_over), job(leaf))
        asyncio.run(main())
        """,
    "while another thread waits inside calls": """
        import threading
        inside, go = threading.Event(), threading.Event()
        def wait(n):
            if n: wait(n - 1)
            else: inside.set(); go.wait()
            leaf()
        thread = threading.Thread(target=wait, args=(3,)); thread.start()
        inside.wait(); hand_over(); leaf(); go.set(); thread.join()
        """,
    "in a signal handler": """
        import signal
        signal.signal(signal.SIGUSR1, lambda *_: hand_over())
        def work(): signal.raise_signal(signal.SIGUSR1); leaf()
        work(); leaf()
        """,
    "in a trace function": """
        def observe(frame, event, _):
            if frame.f_code.co_name == "work" and event == "line": sys.settrace(None); hand_over()
            return observe
        def work(): leaf()
        sys.settrace(observe); work(); leaf()
        """,
    "in a forked child": """
        import os
        def work():
            child = os.fork()
            if child: os.waitpid(child, 0)
            else: hand_over()
            return child
        if not work(): leaf(); os._exit(0)
        hand_over()
        """,
    "in a finalizer at exit": """
        import atexit
        atexit.register(leaf); atexit.register(hand_over)
        """,
}


def hooks_of(result):
    """For each process, the hook or hooks that it had, and the reason for sys.monitoring."""
    return [
        (
            each["hook"] + (", then interpreter" if each["hook_changed_ns"] else ""),
            each["hook_reason"],
        )
        for each in result.info()["processes"]
    ]


def shape(result):
    rows = result.summary()["functions"]
    figures = {
        (row["name"], row["calls"], row["resumes"], row["unfinished"])
        for row in rows
        if row["file"].endswith("app.py") or row["name"] == "import helper"
    }
    return sorted(figures), result.tree("--exclude", "descend")


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_trace_is_what_sys_monitoring_alone_gives(python, trace, moment):
    source = PRELUDE + textwrap.dedent(MOMENTS[moment])
    both, alone = (trace(python, source, env={"hook": hook}) for hook in ("auto", "interpreter"))
    assert shape(both) == shape(alone)
    assert (both.stderr, both.summary()["truncated"]) == ("", False)
    assert set(hooks_of(both)) == {
        ("frame, then interpreter", "a thread's calls had used their share of its C stack")
    }


def test_while_a_frame_that_has_returned_is_being_cleared(python, trace):
    """Its destructors run before the frame hook sees the exit, which nothing else then reports."""
    source = """
class Dying:
    def __del__(self): hand_over()
def recurse(n):
    local = None if n else Dying()
    if n: recurse(n - 1); leaf()
recurse(1); leaf()
"""
    tree = trace(python, PRELUDE + source).tree("--include", "recurse,leaf")
    assert tree == "recurse\n  recurse\n  leaf\nleaf\n"


def test_while_threads_are_busy(python, trace):
    source = """
import threading
sys.setswitchinterval(1e-5)
def pair(): leaf(); leaf()
def busy():
    for _ in range(30_000): pair()
threads = [threading.Thread(target=busy) for _ in range(4)]
for thread in threads: thread.start()
hand_over()
for thread in threads: thread.join()
"""
    rows = trace(python, PRELUDE + source, env={"events": "-gil,-gc"}).rows()
    assert (rows["leaf"]["calls"], rows["leaf"]["subcalls"]) == (240_000, 0)
    assert (rows["pair"]["subcalls"], rows["busy"]["subcalls"]) == (240_000, 120_000)


def test_every_call_that_the_interpreter_would_inline_is_seen(python, trace):
    source = """
        import dataclasses
        def initialize(self): pass
        class Unused:
            def __init__(self): pass
        class Box:
            def __getitem__(self, i): pass
            @property
            def size(self): pass
        class Proxy:
            def __getattribute__(self, name): pass
        @dataclasses.dataclass
        class Record: a: int = 0
        def numbers(): yield
        async def inner(): pass
        async def outer(): await inner()
        def make(kind): return kind()
        kinds = [type("Typed", (), {"__init__": initialize}) for _ in range(200)]
        kinds += 1000 * [type.__new__(type, "Bare", (), {"__init__": Unused.__init__})]
        for kind in kinds: make(kind)
        for _ in range(1000):
            Record(1); Box()[0]; Box().size; Proxy().a
            for _ in numbers(): pass
            try: outer().send(None)
            except StopIteration: pass
        """
    result = trace(python, source)
    assert hooks_of(result) == [("frame", None)]
    calls = {row["name"]: row["calls"] for row in result.summary("--include", "@app")["functions"]}
    expected = "Box.__getitem__ Box.size Proxy.__getattribute__ Record.__init__ Unused.__init__"
    for name in (*expected.split(), "numbers", "inner"):
        assert calls[name] == 1000, name
    assert calls["initialize"] == 200


@pytest.mark.pythons(max=(3, 13))
def test_c_code_can_recurse_as_deeply_as_untraced(python, trace):
    source = """
        def fits(depth):
            nested = []
            for _ in range(depth): nested = [nested]
            try: return bool(repr(nested))
            except RecursionError: return False
        def deepest(n):
            if n: return deepest(n - 1)
            low, high = 1, 20_000
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if fits(middle) else (low, middle)
            return low
        print(deepest(0) - deepest(300))
        """
    result = trace(python, source)
    assert (result.stdout, hooks_of(result)) == ("0\n", [("frame", None)])


def test_a_function_that_dies_with_its_frame(python, trace):
    source = """
        import types
        def template(): pass
        for _ in range(3): types.FunctionType(template.__code__.replace(), {})()
        """
    assert trace(python, source, flags=["-X", "dev"]).rows()["template"]["calls"] == 3


@pytest.mark.parametrize("chains", [False, True])
def test_another_tools_frame_hook(python, trace, tmp_path, chains):
    source = Path(__file__).with_name("frame_hook.c")
    flags = ("-shared", "-fPIC", f"-I{python.include_dir}")
    library = support.compile_c(source, tmp_path / "hook.so", *flags)
    program = f"""
import ctypes
tool = ctypes.PyDLL({str(library)!r})
tool.hook_install({chains}); leaf(); tool.hook_remove(); leaf()
print(tool.hook_frames())
"""
    result = trace(python, PRELUDE + program)
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout
    assert (result.stderr, result.tree()) == ("", "<module>\n  leaf\n  leaf\n")
    assert "its own frame hook" in hooks_of(result)[0][1]


@pytest.mark.parametrize("flags", [(), ("-X", "perf")], ids=["switched on later", "from the start"])
def test_the_trampoline_for_perf(python, trace, flags):
    source = """
import os
try: sys.is_stack_trampoline_active() or sys.activate_stack_trampoline("perf")
except ValueError: pass
leaf(); print(sys.is_stack_trampoline_active())
if os.path.exists(map := f"/tmp/perf-{os.getpid()}.map"): os.unlink(map)
"""
    result = trace(python, PRELUDE + source, flags=flags)
    assert result.stdout == run(python.path, *flags, result.dir.parent / "app.py").stdout
    assert result.tree() == "<module>\n  leaf\n"
    assert "perf" in hooks_of(result)[0][1]


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"throttle": "1"}, "left out"),
        ({"events": "c"}, "C calls"),
        ({"events": "memory"}, "allocate"),
        ({"PYTHON_JIT": "1"}, "JIT"),
        ({"hook": " Interpreter "}, "PYTRACE_HOOK"),
    ],
)
def test_info_says_why_sys_monitoring_ran(one_python, trace, settings, word):
    result = trace(one_python, "pass", env=settings)
    ((hook, reason),) = hooks_of(result)
    assert (hook, word in reason) == ("interpreter", True)
    assert reason in support.pytrace("info", result.dir).stdout


@pytest.mark.full
def test_greenlets(python, trace):
    result = trace(python.with_packages("greenlet"), "import greenlet")
    assert "greenlets" in hooks_of(result)[0][1]


@pytest.mark.full
@pytest.mark.pythons(min=(3, 13), max=(3, 13))
def test_numpy_arrays_have_the_references_that_they_have_untraced(python, trace):
    source = """
        import numpy, weakref
        def grow(array):
            array.resize(10)
            watcher = weakref.ref(array)
            del array
            return watcher()
        print(grow(numpy.zeros(3)))
        """
    python = python.with_packages("numpy")
    result = trace(python, source)
    assert result.stdout == "None\n"
    assert "NumPy" in hooks_of(result)[0][1]
    assert hooks_of(trace(python, "import numpy", env={"hook": "frame"})) == [("frame", None)]


def test_a_tool_that_puts_the_frame_hook_back_after_the_hand_over(python, trace):
    source = """
import ctypes
api, pointer = ctypes.pythonapi, ctypes.c_void_p
api.PyInterpreterState_Main.restype = api._PyInterpreterState_GetEvalFrameFunc.restype = pointer
interpreter = pointer(api.PyInterpreterState_Main())
saved = pointer(api._PyInterpreterState_GetEvalFrameFunc(interpreter))
hand_over()
api._PyInterpreterState_SetEvalFrameFunc(interpreter, saved)
descend(90_000)
"""
    assert trace(python, PRELUDE + source).rows()["descend"]["calls"] == 3001 + 90_001


def test_cpythons_test_helpers_leave_the_frame_hook_on(python, trace):
    source = "import _testcapi, _testinternalcapi\n"
    if run(python.path, "-c", source, status=None).returncode:
        pytest.skip("this build has no test modules")
    assert hooks_of(trace(python, source)) == [("frame", None)]
    source += "_testinternalcapi.set_eval_frame_record([])\nleaf()\n"
    result = trace(python, PRELUDE + source)
    assert "calls may be missing" in str(result.info()["notes"])
