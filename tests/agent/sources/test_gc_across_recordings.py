"""The entry in gc.callbacks, when recordings are started and stopped by different threads."""

from support.api_programs import run_app


def test_stopping_from_another_thread(python, tmp_path):
    source = """
        import gc, threading, pytrace
        from checks import same
        gc.disable()
        started, go = threading.Event(), threading.Event()
        def starter(): pytrace.start("first"); started.set(); go.wait()
        thread = threading.Thread(target=starter); thread.start(); started.wait()
        pytrace.stop()
        with pytrace.trace("second") as second: go.set(); thread.join()
        same(gc.callbacks, [])
        with pytrace.trace("third") as third:
            for _ in range(10): gc.collect()
        same(second.summary().details["truncated"], False)
        same([row["calls"] for row in third.summary(include="gc generation 2")], [10])
    """
    run_app(python, tmp_path, source)


def test_a_removed_entry_that_is_still_alive_is_noted(one_python, tmp_path):
    source = """
        import gc, pytrace
        with pytrace.trace("trace"):
            kept = gc.callbacks.pop()
    """
    trace = run_app(one_python, tmp_path, source, quiet=False)
    assert trace.stderr.count("removed pytrace's entry from gc.callbacks") == 1
    assert trace.summary()["truncated"]
