"""Text that is too long for a trace ends in a mark, after a whole character."""

import pytest

import support
from support.api_programs import marks, run_app


def within_bytes(text, limit):
    if len(text.encode()) <= limit:
        return text
    return text.encode()[: limit - len("…".encode())].decode(errors="ignore") + "…"


def within_characters(text, limit):
    return text if len(text) <= limit else text[: limit - 1] + "…"


def test_arguments(main_pythons, tmp_path):
    texts = ["", "x" * 2032, "x" * 2033, "x" * 9000, "é" * 1016]
    texts += ["x" * shift + wide * 1100 for wide in "é€🐍" for shift in range(4)]
    source = f"""
        import pytrace
        for text in {texts!a} + ["before\\0after"]:
            with pytrace.span("span", text=text): pass
    """
    trace = run_app(main_pythons, tmp_path, source, preload={})
    expected = [within_bytes(text, 2032) for text in texts] + ["before…"]
    assert [arguments["text"] for _, arguments in marks(trace, "X")] == expected


@pytest.mark.parametrize("language", ["python", "c"])
def test_names(one_python, tmp_path, language):
    names = ["a" * 4096, "b" * 4097, "🐍" * 4096, "€" * 9000]
    library = """
        #include "agent/include/pytrace.h"
        void mark(const char *name) { pytrace_end(PYTRACE_BEGIN(name, pytrace_int(name, 1))); }
    """
    support.compile_c(library, tmp_path / "marks.so", "-shared", "-fPIC")
    source = f"""
        import ctypes, pytrace
        for name in {names!a}:
            if {language == "c"}:
                ctypes.CDLL("./marks.so").mark(name.encode())
            else:
                with pytrace.span(name, **{{name: 1}}): pass
    """
    trace = run_app(one_python, tmp_path, source, preload={})
    kept = [within_characters(name, 4096) for name in names]
    assert marks(trace, "X") == [(name, {name: 1}) for name in kept]


def test_task_and_thread_names(main_pythons, tmp_path):
    source = """
        import asyncio, threading
        async def main(): await asyncio.create_task(asyncio.sleep(0), name="€" * 1000)
        for name in ("x" * 256, "é" * 200):
            thread = threading.Thread(target=lambda: asyncio.run(main()), name=name)
            thread.start(); thread.join()
    """
    trace = run_app(main_pythons, tmp_path, source, preload={})
    threads = {row["thread"] for row in trace.summary("--by", "thread")["functions"]}
    assert {"x" * 256, within_bytes("é" * 200, 256)} <= threads
    tasks = {row["task"] for row in trace.summary("--by", "task")["functions"]}
    assert within_bytes("€" * 1000, 2032) in tasks


def test_the_command_line(one_python, trace):
    result = trace(one_python, "pass", args=["x" * 100_000] * 11)
    [process] = result.info()["processes"]
    assert process["argv"][2:] == ["x" * 100_000] * 10 + ["…"]
