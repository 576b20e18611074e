"""A profile function hears nothing of the C calls that began before it was set."""

import pytest

import support

SETTING = """
    import sys
    events = []
    def note(frame, event, argument):
        events.append((event, getattr(argument, "__name__", frame.f_code.co_name)))
    def start(*_): sys.setprofile(note)
"""


def check(trace, python, source):
    result = trace(python, SETTING + source, env={"events": "c"})
    assert "c_return" in result.stdout
    assert result.stdout == support.run(python.path, result.dir.parent / "app.py").stdout


def test_set_beneath_several_c_calls(python, trace):
    source = """
    sorted([1], key=lambda _: exec("start()"))
    len(events); sys.setprofile(None)
    print(events)
    """
    check(trace, python, source)


@pytest.mark.full
@pytest.mark.pythons(max=(3, 11))
def test_set_while_another_greenlet_is_in_a_switch(python, trace):
    source = """
    import greenlet
    def worker(): start(); greenlet.getcurrent().parent.switch()
    held = greenlet.greenlet(worker); held.switch()
    len(events); sys.setprofile(None)
    print(events)
    """
    check(trace, python.with_packages("greenlet"), source)
