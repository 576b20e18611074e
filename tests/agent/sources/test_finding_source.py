"""A timed function's source is found wherever a traceback would find it, and is never another's."""

import zipfile

import pytest

from support import agent_env, run
from support.traces import Trace

MODULE = "def work():\n    return 'größe'\n"


def sources(result):
    return {
        function["name"]: [line["source"] for line in function["lines"]]
        for function in result.report("lines")["functions"]
    }


def run_timed(python, directory, *arguments, lines="work*"):
    env = agent_env(directory / "trace", lines=lines)
    done = run(python.path, *arguments, cwd=directory, env=env)
    assert done.stdout == run(python.path, *arguments, cwd=directory).stdout
    return Trace(directory / "trace")


LOADERS = """
import importlib.machinery, sys
class Loader:
    def find_spec(self, name, *rest):
        if name == "virtual": return importlib.machinery.ModuleSpec(name, self)
    def create_module(self, spec): pass
    def exec_module(self, module):
        exec(compile(self.get_source("virtual"), "/nowhere/virtual.py", "exec"), vars(module))
    def get_source(self, name): return "def work_virtual():\\n    return 1\\n"
sys.meta_path.append(Loader())
sys.path.append("lib.zip")
import virtual, zipped
virtual.work_virtual(), zipped.work()
print(sorted(sys.modules))
"""


def test_loaders_and_zip_files_import_nothing(python, tmp_path):
    with zipfile.ZipFile(tmp_path / "lib.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zipped.py", MODULE)
    (tmp_path / "app.py").write_text(LOADERS)
    result = run_timed(python, tmp_path, "app.py")
    assert sources(result) == {
        "work": MODULE.splitlines(),
        "work_virtual": ["def work_virtual():", "    return 1"],
    }
    assert [row["calls"] for name, row in result.rows().items() if "get_source" in name] == [1]


def test_an_interrupt_inside_a_loader_reaches_the_program(python, trace):
    source = """
        import os, signal, time
        class Loader:
            def get_source(self, name): os.kill(os.getpid(), signal.SIGINT), time.sleep(5)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scope = {"__name__": "virtual", "__loader__": Loader()}
        exec(compile("def work(): pass", "/nowhere/virtual.py", "exec"), scope)
        try:
            scope["work"]()
            for _ in range(100): time.sleep(0.01)
        except KeyboardInterrupt:
            print("interrupted")
        """
    assert trace(python, source, env={"lines": "work"}).stdout == "interrupted\n"


@pytest.mark.parametrize("flags", [["-c"], ["-W", "ignore", "-Sc"]])
def test_a_command_but_not_what_it_executes(python, tmp_path, flags):
    command = "def work():\n    return 1\nwork()\nexec('def work_made(): pass'); work_made()"
    assert sources(run_timed(python, tmp_path, *flags, command)) == {
        "work": ["def work():", "    return 1"],
        "work_made": [None],
    }


def test_encodings_and_line_endings(python, tmp_path):
    words = {"latin-1": "größe", "cp1251": "размер", "euc_jp": "大きさ", "utf-8-sig": "größe"}
    expected = {}
    for number, (encoding, word) in enumerate(words.items()):
        expected[f"work{number}"] = lines = [f"def work{number}():", f"    return '{word}'"]
        comment = "#" if encoding == "utf-8-sig" else f"# -*- coding: {encoding} -*-"
        text = ["\n", "\r\n", "\n", "\r"][number].join([comment, *lines, f"work{number}()"])
        (tmp_path / f"m{number}.py").write_bytes(text.encode(encoding))
    assert sources(run_timed(python, tmp_path, "-c", "import m0, m1, m2, m3")) == expected


def test_relative_file_names_after_chdir(python, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "app.py").write_text("def work():\n    return 'wrong'\n")
    (tmp_path / "other" / "late.py").write_text("def work_late():\n    return 'other'\n")
    (tmp_path / "late.py").write_text("def work_late():\n    return 'wrong'\n")
    (tmp_path / "app.py").write_text(
        "def work():\n    return 'right'\nimport os\nos.chdir('other')\nwork()\n"
        "exec(compile(open('late.py').read(), 'late.py', 'exec'))\nos.chdir('..')\nwork_late()\n"
    )
    assert {
        name: lines[1] for name, lines in sources(run_timed(python, tmp_path, "app.py")).items()
    } == {
        "work": "    return 'right'",
        "work_late": "    return 'other'",
    }


@pytest.mark.full
def test_a_function_that_is_pickled_to_workers(main_pythons, trace):
    source = """
        from joblib import Parallel, delayed
        def helper(n): return n
        @profile
        def work(n):
            return helper(n) + 1
        work(0), Parallel(2)(delayed(work)(i) for i in range(6))
        """
    env = {"lines": "@profile", "include": "app.py"}
    result = trace(main_pythons.with_packages("joblib"), source, env=env)
    (function,) = result.report("lines")["functions"]
    assert [(line["source"], line["hits"]) for line in function["lines"]][2:] == [
        ("    return helper(n) + 1", 7)
    ]
    assert result.rows()["helper"]["calls"] == 7


def test_a_file_is_opened_once_for_all_its_functions(one_python, trace):
    functions = "".join(f"def work{i}(): pass\n" for i in range(200))
    source = f"""{functions}
def bytes_read(): return int(open("/proc/self/io").readline().split()[1])
work0()
before = bytes_read()
for i in range(200): globals()[f"work{{i}}"]()
print(bytes_read() - before)
"""
    result = trace(one_python, source, env={"lines": "work*"})
    assert int(result.stdout) < len(source)
    assert sources(result) == {f"work{i}": [f"def work{i}(): pass"] for i in range(200)}
