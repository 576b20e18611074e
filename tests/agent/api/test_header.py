"""pytrace.h, and the two examples that use it."""

import pytest

import support
from support.api_programs import marks, run_app, tree

EXAMPLES = support.ROOT / "examples" / "native"
HEADER = f"-I{support.ROOT / 'agent' / 'include'}"
STRICT = ["-O2", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"]
FLAGS = [HEADER, *STRICT, "-Wno-missing-field-initializers"]


def build_extension(python, directory):
    flags = ["-shared", "-fPIC", "-Wl,--gc-sections", f"-I{python.include_dir}", *FLAGS]
    support.compile_c(EXAMPLES / "extension.c", directory / "primes.so", *flags)


def test_the_example_extension(python, tmp_path):
    build_extension(python, tmp_path)
    source = "import primes\ndef caller(): print(primes.count(1000))\ncaller()"
    assert run_app(python, tmp_path, source).stdout == "168\n"
    trace = run_app(python, tmp_path, source, preload={})
    assert tree(trace, "caller", "count primes", "sieve")["caller/count primes/sieve"] == (1, 0)
    assert marks(trace, "X", "i") == [
        ("count primes", {"limit": 1000}),
        ("sieve", {}),
        ("counted", {"primes": 168}),
    ]
    sizes = [args for name, args in marks(trace, "C") if name == "sieve size"]
    assert sizes == [{"bytes": 1000}, {"bytes": 0}]


@pytest.mark.parametrize("imports", ["primes, pytrace", "pytrace, primes"])
def test_an_extension_finds_an_agent_that_is_imported(main_pythons, tmp_path, imports):
    build_extension(main_pythons, tmp_path)
    source = f"""
        import {imports}
        from checks import calls, same
        primes.count(10)
        for _ in range(2):
            with pytrace.trace("t") as trace: primes.count(10)
            primes.count(10)
            same(calls(trace), {{"count primes": 1, "sieve": 1}})
    """
    run_app(main_pythons, tmp_path, source)


def test_the_example_embedder(main_pythons, tmp_path):
    python, library = main_pythons, main_pythons.libpython
    if library is None:
        pytest.skip(f"Python {python.name} has no shared library")
    flags = [f"-I{python.include_dir}", library, f"-Wl,-rpath,{library.parent}", *FLAGS]
    program = support.compile_c(EXAMPLES / "embedder.c", tmp_path / "embedder", *flags)
    home = {"PYTHONHOME": python.path.resolve().parent.parent}
    for env in (home, support.agent_env(tmp_path / "trace", **home)):
        done = support.run(program, env=env)
        assert (done.stdout, done.stderr) == ("7.41 14.82\n", "")
    assert tree(support.Trace(tmp_path / "trace"), "step", "update", "move", "integrate") == {
        **dict.fromkeys(["step", "step/update"], (3, 0)),
        **dict.fromkeys(["step/update/move", "step/update/move/integrate"], (6, 0)),
    }


THREADS = """
#include <errno.h>
#include <pthread.h>
#include <pytrace.h>

static void *work(void *failed)
{
    for (int i = 0; i < 1000; i++) {
        errno = EDOM;
        pytrace_span span = PYTRACE_BEGIN("outer", pytrace_text("text", NULL), pytrace_int("i", i));
#ifdef __cplusplus
        { pytrace::scope scope("inner", {pytrace_double("x", 0.5)}); }
#else
        pytrace_end(pytrace_begin("inner"));
#endif
        pytrace_end(span);
        pytrace_end(span);
        if (errno != EDOM)
            return failed;
    }
    pytrace_instant(NULL);
    return NULL;
}

#ifdef __cplusplus
extern "C"
#endif
int run(void)
{
    pthread_t threads[4];
    void *failed = NULL;
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, threads);
    for (int i = 0; i < 4 && !failed; i++)
        pthread_join(threads[i], &failed);
    return failed ? -1 : pytrace_recording();
}
"""


@pytest.mark.parametrize(
    "compiler",
    ["cc -xc -std=c99", "c++ -xc++ -std=c++11 -flto", "clang -xc -std=c11 -fvisibility=hidden"],
)
def test_threads_that_python_does_not_know(one_python, tmp_path, compiler):
    program, *flags = compiler.split()
    code = THREADS.replace("int run", '__attribute__((visibility("default"))) int run')
    (tmp_path / "work.c").write_text(code)
    flags += [HEADER, *STRICT, "-pedantic", "-shared", "-fPIC", "-pthread"]
    support.run(support.need(program), *flags, "work.c", "-o", "work.so", cwd=tmp_path)
    source = "import ctypes; print(ctypes.CDLL('./work.so').run())"
    assert run_app(one_python, tmp_path, source).stdout == "0\n"
    trace = run_app(one_python, tmp_path, source, preload={})
    assert trace.stdout == "1\n"
    assert tree(trace, "outer", "inner") == dict.fromkeys(["outer", "outer/inner"], (4000, 0))


def test_python_calls_nest_in_a_native_thread_s_first_span(main_pythons, tmp_path):
    code = """
        #include <pthread.h>
        #include <pytrace.h>
        void (*callback)(void);
        void *work(void *unused)
        {
            pytrace_span span = pytrace_begin("native");
            callback();
            pytrace_end(span);
            return NULL;
        }
        void run(void (*given)(void))
        {
            pthread_t thread;
            callback = given;
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
        }
    """
    support.compile_c(code, tmp_path / "work.so", HEADER, "-shared", "-fPIC", "-pthread")
    source = """
        import ctypes, pytrace
        @ctypes.CFUNCTYPE(None)
        def callback(): pass
        with pytrace.trace("trace"): ctypes.CDLL("./work.so").run(callback)
    """
    trace = run_app(main_pythons, tmp_path, source)
    assert [*tree(trace, "native", "callback")] == ["native", "native/callback"]


def test_a_program_without_python_records_nothing(tmp_path):
    source = THREADS + "int main(void) { return run(); }\n"
    program = support.compile_c(source, tmp_path / "alone", HEADER, "-pthread")
    assert support.run(program, env=support.agent_env(tmp_path / "trace")).stderr == ""
    assert not (tmp_path / "trace").exists()
