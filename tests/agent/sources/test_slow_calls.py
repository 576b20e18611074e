"""What PYTRACE_KEEP_SLOW does to the functions that it times."""

import pytest

SETTINGS = {"keep_last": "8M", "keep_slow": "chosen:1ms"}


@pytest.mark.parametrize("more", [{}, {"args": "chosen"}])
def test_no_argument_is_kept_alive(python, trace, more):
    source = """
        import sys, weakref
        class Thing: pass
        def chosen(thing):
            alive, count = weakref.ref(thing), sys.getrefcount(thing)
            del thing
            return alive() is None, count
        print(chosen(Thing()))
    """
    result = trace(python, source, env={**SETTINGS, **more})
    assert result.stdout == trace(python, source).stdout


def test_a_slow_generator_is_listed_as_one_call(main_pythons, trace):
    source = """
        import time
        def chosen(): yield from range(3)
        for _ in chosen(): time.sleep(0.01)
    """
    result = trace(main_pythons, source, env=SETTINGS)
    assert [moment["name"] for moment in result.info()["kept_moments"]] == ["chosen"]
    (call,) = result.report("calls", "--of", "chosen")["calls"]
    assert call["elapsed_ns"] > 29_000_000
