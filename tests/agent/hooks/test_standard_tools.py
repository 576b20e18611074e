"""The standard library's profilers and debuggers work as untraced, and the trace stays right."""

import json
import signal

import pytest

from support.compatibility import HANDLER_LINE, WORK_TREE, as_untraced, module_tree, with_work

pytestmark = pytest.mark.hooks("interpreter")


def test_cprofile(python, trace):
    source = """
        import cProfile, json, pstats
        profile = cProfile.Profile()
        profile.runcall(work)
        work()
        stats = pstats.Stats(profile).stats
        print(json.dumps({key[2]: row[1] for key, row in stats.items()}, sort_keys=True))
    """
    result = as_untraced(trace, python, with_work(source))
    counts = json.loads(result.stdout)
    assert (counts["work"], counts["numbers"], counts["leaf"]) == (1, 3, 3)
    assert result.rows()["leaf"]["calls"] == 6
    assert module_tree(WORK_TREE, WORK_TREE) in result.tree()


@pytest.mark.parametrize("setter", ["settrace", "setprofile"])
def test_trace_and_profile_functions(python, trace, setter):
    source = f"""
        import sys
        def observe(frame, event, argument):
            print(frame.f_code.co_name, frame.f_lineno, event, leaf(0))
            return observe
        print(sys.gettrace(), sys.getprofile())
        sys.{setter}(observe)
        work()
        sys.{setter}(None)
        work()
    """
    result = as_untraced(trace, python, with_work(source))
    assert result.stdout.startswith("None None\n")
    assert result.stdout.count("leaf 1 call") == 3
    assert result.tree() == module_tree(WORK_TREE, WORK_TREE)


# The innermost of three recursive calls is where the tool raises.
RAISING = """
    import sys
    def after(): pass
    def descend(depth):
        if depth == 0:
            return
        try:
            descend(depth - 1)
        except KeyError:
            print("caught at", depth)
        after()
    {}
    descend(2)
"""
RAISING_TREE = module_tree("descend\n  descend\n    descend\n    after\n  after\n")
UNSTARTED_TREE = module_tree("descend\n  descend\n    after\n  after\n")


@pytest.mark.parametrize("event", ["call", "line", "return"])
def test_trace_function_that_raises(python, trace, event):
    tool = f"""
    def observe(frame, event, argument):
        if event == {event!r} and frame.f_locals.get("depth") == 0:
            raise KeyError
        return observe
    sys.settrace(observe)
    """
    result = as_untraced(trace, python, RAISING.format(tool))
    assert result.stdout == "caught at 1\n"
    # From 3.11 the frame hook has seen the entry before the trace function can refuse it.
    sees_entry_first = (
        python.version >= (3, 11) and result.info()["processes"][0]["hook"] == "frame"
    )
    never_started = event == "call" and not sees_entry_first
    assert result.tree() == (UNSTARTED_TREE if never_started else RAISING_TREE)


@pytest.mark.pythons(min=(3, 12))
@pytest.mark.parametrize("tool_id", ["DEBUGGER_ID", "COVERAGE_ID", "PROFILER_ID"])
def test_monitoring_tool_that_disables_and_restarts(python, trace, tool_id):
    source = f"""
        from sys import monitoring
        tool, events = monitoring.{tool_id}, monitoring.events
        def observe(code, *where):
            print(code.co_name, *where)
            return monitoring.DISABLE
        monitoring.use_tool_id(tool, "other")
        watched = [events.PY_START, events.PY_RESUME, events.PY_YIELD, events.PY_RETURN]
        for event in [*watched, events.LINE]:
            monitoring.register_callback(tool, event, observe)
        monitoring.set_events(tool, sum(watched) | events.LINE)
        work()
        work()
        monitoring.restart_events()
        work()
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)
        work()
    """
    result = as_untraced(trace, python, with_work(source))
    assert result.stdout.splitlines().count("leaf 0") == 2
    assert result.tree() == module_tree(WORK_TREE * 4)


def test_pdb(python, trace):
    source = """
        import pdb
        print(pdb.Pdb(readrc=False).runcall(work))
        work()
    """
    commands = f"break {HANDLER_LINE}\ncontinue\np total\nstep\nwhere\nreturn\nnext\ncontinue\n"
    result = as_untraced(trace, python, with_work(source), stdin=commands)
    assert "(Pdb) 3\n" in result.stdout
    assert "leaf()->4" in result.stdout
    assert result.stdout.endswith("7\n")
    assert result.tree() == module_tree(WORK_TREE, WORK_TREE)


def test_tracemalloc(python, trace):
    source = """
        import tracemalloc
        def allocate():
            return bytes(100_000 + work())
        allocate()  # the agent allocates at a function's first call
        tracemalloc.start(5)
        kept = allocate()
        snapshot = tracemalloc.take_snapshot()
        print([frame.lineno for frame in tracemalloc.get_object_traceback(kept)])
        print(snapshot.statistics("lineno")[0])
    """
    result = as_untraced(trace, python, with_work(source))
    assert "app.py:23: size=9" in result.stdout
    assert result.rows()["leaf"]["calls"] == 6


def test_faulthandler_reports_a_crash(python, trace):
    source = """
        import faulthandler, resource
        def crash():
            faulthandler._sigsegv()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        work()
        faulthandler.enable(all_threads=False, **NO_C_STACK)
        crash()
    """.replace("NO_C_STACK", repr({"c_stack": False} if python.version >= (3, 14) else {}))
    result = as_untraced(trace, python, with_work(source), status=-signal.SIGSEGV)
    assert "line 23 in crash" in result.stderr
    assert result.tree() == module_tree(WORK_TREE, "crash\n")
    assert result.rows()["crash"]["unfinished"] == 1
