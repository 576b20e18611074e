"""PYTRACE_EVENTS=c."""

import json
import re

import pytest

from support import compile_c, run
from support.decoded import image, notes, plain, within

pytestmark = pytest.mark.hooks("frame")

ENV = {"events": "c"}


def tree_under(result, name):
    each = image(result)
    (outer,) = (call for call in each.calls if call.symbol[:2] == (name, "__main__"))
    calls = [c for c in within(outer, each.calls) if c.symbol.kind in ("python", "c")]
    return [("  " * (call.depth - outer.depth - 1)) + label(call.symbol) for call in calls]


def label(symbol):
    return f"{symbol.module}:{symbol.name}" if symbol.kind == "c" else plain(symbol.name)


def test_names_and_nesting(python, trace):
    source = """
        import collections, gc, math, types
        gc.disable()
        class Mine(list): pass
        def key(item): return abs(item)
        def fails(item): raise KeyError
        def main():
            sorted([1, 2], key=key)
            try: max([1], key=fails)
            except KeyError: pass
            try: math.sqrt(-1)
            except ValueError: pass
            Mine().append(1)
            bound = Mine().append
            bound(1)
            dict.fromkeys(())
            collections.deque().extend(())
            types.MethodType(len, "ab")()
            int("1")
        main()
        """
    assert tree_under(trace(python, source, env=ENV), "main") == [
        "builtins:sorted",
        *2 * ["  key", "    builtins:abs"],
        "builtins:max",
        "  fails",
        "math:sqrt",
        *2 * ["builtins:list.append"],
        "builtins:dict.fromkeys",
        "collections:deque.extend",
        *(["builtins:len"] if python.version >= (3, 11) else []),  # earlier ones don't report it
    ]


def test_star_calls_of_a_method_object_leave_nothing_open(python, trace):
    source = """
        import types
        def after(): pass
        def main():
            method, nothing = types.MethodType(len, "ab"), ()
            for _ in range(100): method(*nothing)
            after()
        main()
        """
    assert tree_under(trace(python, source, env=ENV), "main")[-1] == "after"


WORKLOAD = """
import ast, difflib, gc, json, sys, textwrap
def main():
    text = ast.dump(ast.parse(source))
    textwrap.wrap(text[:9000])
    list(difflib.unified_diff(text[:600].split(), text[50:700].split()))
    json.dumps(json.loads('[1, {"a": 2.5}]'), indent=1)
source = open(textwrap.__file__).read()
gc.disable()
main()
if sys.argv[1:]:
    import cProfile
    profile = cProfile.Profile()
    profile.runcall(main)
    rows = profile.getstats()
    print(json.dumps([(row.code, row.callcount) for row in rows if isinstance(row.code, str)]))
else:
    def measured(): main()
    measured()
"""


def test_counts_equal_cprofiles(python, trace):
    result = trace(python, WORKLOAD, env=ENV)
    theirs, ours = {}, {}
    for text, count in json.loads(run(python.path, result.dir.parent / "app.py", "1").stdout):
        name = re.match(r"<(?:method '|built-in method |function )([\w.]+)", text)[1]
        if "_lsprof" not in text:
            theirs[plain(name)] = theirs.get(plain(name), 0) + count
    for line in tree_under(result, "measured"):
        if ":" in line:
            name = plain(line.partition(":")[2])
            ours[name] = ours.get(name, 0) + 1
    assert ours == theirs
    assert sum(ours.values()) > 10_000


def test_every_thread(python, trace):
    source = """
        import threading
        def work(): [divmod(1, 1) for _ in range(1000)]
        threads = [threading.Thread(target=work) for _ in range(2)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        """
    rows = trace(python, source, env=ENV).summary("--by", "thread", "--include", "divmod")
    assert [(row["calls"], row["kind"]) for row in rows["functions"]] == 2 * [(1000, "c")]


def test_off_by_default(one_python, trace):
    assert "c" not in {row["kind"] for row in trace(one_python, "len('')").summary()["functions"]}


@pytest.mark.full
def test_numpy(main_pythons, trace):
    source = """
        import numpy
        def main():
            numbers = numpy.zeros(3)
            numpy.add(numbers, 1), numpy.sin(numbers), numbers.tolist(), numpy.dot(numbers, numbers)
        main()
        """
    tree = tree_under(trace(main_pythons.with_packages("numpy"), source, env=ENV), "main")
    seen = ["numpy:zeros", "numpy:add", "numpy:sin", "numpy:ndarray.tolist", "numpy:dot"]
    expected = seen if main_pythons.version >= (3, 12) else [seen[0], seen[3]]
    assert [line for line in tree if line in seen] == expected


F2PY_SIGNATURES = """
python module wrapped
  interface
    subroutine tzset()
      intent(c) tzset
    end subroutine tzset
    subroutine endpwent()
      intent(c) endpwent
    end subroutine endpwent
  end interface
end python module wrapped
"""


@pytest.mark.full
@pytest.mark.pythons(min=(3, 12))
def test_f2py(main_pythons, trace, tmp_path):
    python = main_pythons.with_packages("numpy")
    (tmp_path / "wrapped.pyf").write_text(F2PY_SIGNATURES)
    run(python.path, "-m", "numpy.f2py", "wrapped.pyf", cwd=tmp_path)
    where = "import numpy.f2py; print(numpy.get_include(), numpy.f2py.get_include())"
    headers, f2py = run(python.path, "-c", where).stdout.split()
    flags = ["-shared", "-fPIC", *(f"-I{each}" for each in (python.include_dir, headers, f2py))]
    library = tmp_path / "wrapped.so"
    compile_c(tmp_path / "wrappedmodule.c", library, f"{f2py}/fortranobject.c", *flags)
    source = """
        import wrapped
        def main(): wrapped.tzset(), wrapped.endpwent()
        main()
        """
    result = trace(python, source, env={**ENV, "PYTHONPATH": tmp_path})
    assert tree_under(result, "main") == [":tzset", ":endpwent"]


def test_the_programs_own_profiler_wins(python, trace):
    source = """
        import cProfile, profile, sys
        def work(): return divmod(1, 1)
        seen = []
        sys.setprofile(lambda frame, event, arg: seen.append(event))
        work()
        sys.setprofile(None)
        profile.Profile().runcall(work)
        theirs = cProfile.Profile()
        theirs.runcall(work)
        print(seen, sys.getprofile(), sorted(each.callcount for each in theirs.getstats()))
        def after(): ord("a")
        after()
        """
    result = trace(python, source, env=ENV)
    assert result.stdout == run(python.path, result.dir.parent / "app.py").stdout
    assert tree_under(result, "after") == ["builtins:ord"]
    assert result.tree().endswith("\n  after\n")
    paused = [note for note in notes(result) if note.startswith("C calls are missing")]
    assert len(paused) == (python.version < (3, 12))
