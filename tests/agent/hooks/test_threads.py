"""Every thread is traced, under its Python name."""

import pytest

pytestmark = pytest.mark.hooks("interpreter")


def calls_by_thread(result, name):
    rows = result.summary("--by", "thread")["functions"]
    return {row["thread"]: row["calls"] for row in rows if row["name"] == name}


def test_names(python, trace):
    result = trace(
        python,
        """
        import _thread, concurrent.futures, threading
        def work(): pass
        def renames_itself():
            threading.current_thread().name = "by itself"
            work()
        def waits(): go.wait(); work()
        def raw(): work(); print(f"thread-{_thread.get_native_id()}"); finished.set()
        go, finished = threading.Event(), threading.Event()

        ended = threading.Thread(target=work, name="plain")
        ended.start(); ended.join()
        other = threading.Thread(target=waits, name="first name")
        other.start()
        other.name = "by another"
        ended.name = "after its end"
        go.set(); other.join()
        thread = threading.Thread(target=renames_itself); thread.start(); thread.join()
        with concurrent.futures.ThreadPoolExecutor(1, "pool") as pool: pool.submit(work)
        _thread.start_new_thread(raw, ()); finished.wait()
        work()
        """,
    )
    names = ["MainThread", "plain", "by another", "by itself", "pool_0", result.stdout.strip()]
    assert calls_by_thread(result, "work") == dict.fromkeys(names, 1)


def test_busy_threads_lose_nothing(python, trace):
    """They meet the same new functions at the same moment, and fill several buffers each."""
    result = trace(
        python,
        """
        import sys, threading
        sys.setswitchinterval(1e-5)
        exec("".join(f"def f{n}(): pass\\n" for n in range(300)))
        functions = [globals()[f"f{n}"] for n in range(300)]
        gate = threading.Barrier(4)
        def work():
            gate.wait()
            for _ in range(200):
                for function in functions: function()
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        """,
    )
    rows = result.summary("--by", "thread")["functions"]
    made = [row for row in rows if row["file"] == "<string>" and row["name"][0] == "f"]
    assert [(row["calls"], row["unfinished"]) for row in made] == [(200, 0)] * 1200
