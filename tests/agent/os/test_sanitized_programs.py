"""Programs that use a sanitizer run as they do untraced."""

import pytest

import support

PROGRAM = """
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef OWN_DEFAULTS
const char *__asan_default_options(void) { return "exitcode=42"; }
#endif

int main(int argc, char **argv)
{
    char *volatile block = calloc(1, 8);
    setlocale(LC_CTYPE, NULL);
    printf("options: %s\\n", getenv("ASAN_OPTIONS") ? getenv("ASAN_OPTIONS") : "none");
    fflush(stdout);
    free(block);
    return argc > 1 ? block[0] : 0;
}
"""

SPAWN = "import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)"


def build(tmp_path, compiler, *flags):
    (tmp_path / "program.c").write_text(PROGRAM)
    support.run(support.need(compiler), "program.c", "-o", "program", *flags, cwd=tmp_path)
    return tmp_path / "program"


def runtime(name):
    return support.run(support.need("gcc"), f"-print-file-name={name}").stdout.strip()


@pytest.mark.parametrize("own_defaults", [False, True])
def test_a_child_keeps_its_checks_and_its_options(one_python, tmp_path, own_defaults):
    program = build(tmp_path, "gcc", "-fsanitize=address", *["-DOWN_DEFAULTS"] * own_defaults)
    starters = [
        ((), support.agent_env(tmp_path / "trace")),
        ((support.VIEWER, "run", "-o", tmp_path / "trace", "--"), {}),
    ]
    parents = [(), ("sh", "-c", '"$@"; exit $?', "sh"), (one_python.path, "-c", SPAWN)]
    for starter, env in starters:
        for parent in parents:
            command = (*starter, *parent, program)
            assert support.run(*command, env=env).stdout == "options: none\n"
            for options, status in [(None, 42 if own_defaults else 1), ("exitcode=7", 7)]:
                done = support.run(
                    *command, "misuse", env={**env, "ASAN_OPTIONS": options}, status=status
                )
                assert done.stdout == f"options: {options or 'none'}\n"
                assert "heap-use-after-free" in done.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    "compiler, flags",
    [
        *[("gcc", f"-fsanitize={name}") for name in ("leak", "thread", "undefined")],
        ("gcc", "-fsanitize=address -static-libasan"),
        *[("clang", f"-fsanitize={name}") for name in ("address", "memory", "thread")],
        ("clang", "-fsanitize=address -shared-libsan"),
    ],
)
def test_other_sanitizers_and_runtimes(tmp_path, compiler, flags):
    libraries = support.run(support.need("clang"), "-print-runtime-dir").stdout.strip()
    program = build(tmp_path, compiler, *flags.split(), f"-Wl,-rpath,{libraries}")
    # The memory layout of some sanitizers clashes with the wide randomization of newer kernels.
    done = support.run("setarch", "-R", program, env=support.agent_env(tmp_path / "trace"))
    assert (done.stdout, done.stderr) == ("options: none\n", "")


@pytest.mark.parametrize("order", ["{asan}:{agent}", "{agent}:{asan}"])
def test_python_with_the_runtime_preloaded(main_pythons, trace, order):
    source = """
        import ctypes, os, threading
        def work(): pass
        thread = threading.Thread(target=work); thread.start(); thread.join()
        class Found(ctypes.Structure):
            _fields_ = [("path", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]
        process, found = ctypes.CDLL(None), Found()
        process.dladdr(process.pytrace_api_1, ctypes.byref(found))
        print(os.fsdecode(found.path))
    """
    preload = order.format(asan=runtime("libasan.so"), agent=support.AGENT)
    env = {"LD_PRELOAD": preload, "ASAN_OPTIONS": "detect_leaks=0", "events": "c,memory"}
    result = trace(main_pythons, source, env=env)
    assert (result.stdout, result.stderr) == (f"{support.AGENT}\n", "")
    assert result.rows()["work"]["calls"] == 1
