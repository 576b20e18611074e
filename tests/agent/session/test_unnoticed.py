"""What a program can see of its own process is the same traced and untraced."""

import pytest

from support.compatibility import as_untraced

LOOK_AROUND = """
    import sys
    print(sorted(set(sys.modules) - {"gc"}))
    print(sorted(vars(sys.modules["__main__"])), sorted(vars(__builtins__)), sorted(vars(sys)))
    print(sys.argv, sys.path, sys.flags, sys.warnoptions, sys._xoptions)
    print(len(sys.meta_path), len(sys.path_hooks), sys.getrecursionlimit())
    print(sys.gettrace(), sys.getprofile(), len(sys._current_frames()))
    with open("/proc/self/status", encoding="ascii") as status:
        for line in status:
            if line.startswith(("Threads", "SigBlk", "SigIgn", "SigCgt", "Umask")):
                print(line.split())
        print("first descriptor", status.fileno())
"""


@pytest.mark.parametrize("flags", ["", "-I -S", "-X dev"])
def test_the_interpreter_and_process_look_the_same(python, trace, flags):
    flags = ["-W", "error", *flags.split()]
    result = as_untraced(trace, python, LOOK_AROUND, flags=flags, args=["one", "-two"])
    assert "['Threads:', '1']" in result.stdout
    assert result.stderr == ""
    assert result.rows()["<module>"]["calls"] == 1


def test_forking_after_many_calls_gives_no_warning(python, trace):
    # From 3.12, fork() warns if the process has a second thread.
    source = """
        import os, warnings
        def tick(): pass
        for _ in range(100_000):
            tick()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if os.fork() == 0:
                os._exit(0)
        print(caught, os.wait()[1], len(os.listdir("/proc/self/task")))
    """
    result = as_untraced(trace, python, source, flags=["-W", "error"])
    assert result.stdout == "[] 0 1\n"
    assert result.rows()["tick"]["calls"] == 100_000


@pytest.mark.pythons(free_threaded=True)
def test_the_gil_stays_off(python, trace):
    source = """
        import sys, threading
        def look():
            print(sys._is_gil_enabled())
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        look()
    """
    result = as_untraced(trace, python, source, flags=["-W", "error"])
    assert result.stdout == "False\nFalse\n"
    assert result.rows()["look"]["calls"] == 2
