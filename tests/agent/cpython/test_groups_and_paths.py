"""Whose code a function is, and the ways to write a path in a pattern."""

import json

import pytest

from support import agent_env, pytrace, run
from support.traces import Trace


def functions(result, *flags):
    rows = result.summary(*flags)["functions"]
    return [row for row in rows if row["kind"] == "python"]


def names(result, *flags):
    return {row["name"] for row in functions(result, *flags)}


LIBRARY = """
def generate(name, file="<string>", **scope):
    exec(compile(f"def {name}(): exec('def {name}_inner(): pass', globals())", file, "exec"), scope)
    return lambda: (scope[name](), scope[name + "_inner"]())
"""


def test_generated_code_belongs_to_its_generator(python, trace, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "library.py").write_text(LIBRARY)
    source = """
        import code, dataclasses, os, sys
        sys.path.append(os.path.abspath("../site-packages"))
        from library import generate
        made = [generate("lib_a"), generate("lib_b", "memory:1")]
        made.append(generate("lib_c", __name__=__name__))
        scope = {}
        exec("def my_exec(): pass", scope)
        code.InteractiveInterpreter().runsource("(lambda: 0)()", symbol="exec")
        @dataclasses.dataclass
        class Mine: a: int = 0
        Mine()
        child = os.fork()
        if child: os.wait(), sys.exit()
        scope["my_exec"]()
        for each in made: each()
        """
    result = trace(python, source)
    generated = {f"lib_{letter}{end}" for letter in "abc" for end in ("", "_inner")}
    assert generated <= names(result, "--include", "@packages")
    assert {"my_exec", "Mine.__init__", "<lambda>"} <= names(result, "--include", "@app")


@pytest.mark.full
def test_importing_sqlalchemy_adds_nothing_to_the_application(main_pythons, trace):
    python = main_pythons.with_packages("sqlalchemy")
    result = trace(python, "import sqlalchemy.orm", env={"include": "@app"})
    assert [row["module"] for row in functions(result)] == ["__main__"]


@pytest.mark.full
def test_a_pyinstaller_executable(main_pythons, tmp_path):
    python = main_pythons.with_packages("pyinstaller")
    (tmp_path / "helper.py").write_text("def helps(): pass\n")
    (tmp_path / "app.py").write_text(
        "import asyncio, threading, helper\n"
        "async def job(): helper.helps()\n"
        "async def main(): await asyncio.create_task(job(), name='my-task')\n"
        "asyncio.run(main())\n"
        "threading.Thread(target=helper.helps, name='my-thread').start()\n"
    )
    env = {"PYINSTALLER_CONFIG_DIR": tmp_path / "config"}
    run(python.path, "-m", "PyInstaller", "app.py", cwd=tmp_path, env=env, timeout=600)
    run(tmp_path / "dist" / "app" / "app", cwd="/", env=agent_env(tmp_path / "trace"))
    result = Trace(tmp_path / "trace")
    assert {row["file"] for row in functions(result, "--include", "@app")} == {
        "app.py",
        "helper.py",
        "<string>",  # The bootloader flushes the streams by running a string in __main__.
    }
    assert "my-thread" in {row["thread"] for row in functions(result, "--by", "thread")}
    assert "my-task" in {row["task"] for row in functions(result, "--by", "task")}


@pytest.fixture
def project(tmp_path):
    """The program starts in `start`, and imports `inside` through the symbolic link `link`."""
    for directory in "pkg/sub", "pkg2", "start/mine":
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "link").symlink_to("pkg")
    (tmp_path / "alias").symlink_to("pkg")
    for name, file in {
        "inside": "pkg/sub/a.py",
        "beside": "pkg2/b.py",
        "near": "start/mine/c.py",
    }.items():
        (tmp_path / file).write_text(f"def {name}(): pass\n{name}()\n")
    paths = [str(tmp_path / each) for each in ("link/sub", "pkg2", "start/mine")]
    (tmp_path / "app.py").write_text(f"import sys\nsys.path += {paths}\nimport a, b, c\n")
    return tmp_path


PATTERNS = {
    "mine": {"near"},
    "mine/": {"near"},
    "./mine": {"near"},
    ".": {"near"},
    "..": {"near", "inside", "beside"},
    "min": set(),
    "./lib": set(),
    "sub": set(),
    "sub/": {"inside"},
    "link/sub": {"inside"},
    "../pkg": {"inside"},
    "../pkg/*": {"inside"},
    "../pkg*/": {"inside", "beside"},
    "../pkg/s*/a.py": {"inside"},
    "../alias/sub/a.py": {"inside"},
    "~/pkg2": {"beside"},
    "~/alias/*": {"inside"},
    "ROOT/pkg/": {"inside"},
    "ROOT//start/../pkg2/*.py": {"beside"},
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_path_matches_however_it_is_written(one_python, project, pattern):
    expected, pattern = PATTERNS[pattern], pattern.replace("ROOT", str(project))
    home = {"HOME": project}
    for output, settings in {"all": {}, "some": {"include": pattern}}.items():
        env = {**agent_env(project / output, **settings), **home}
        run(one_python.path, project / "app.py", cwd=project / "start", env=env)
    assert names(Trace(project / "some")) - {"<module>"} == expected
    flags = "--format", "json", "--include", pattern
    rows = json.loads(
        pytrace("summary", project / "all", *flags, env=home, cwd=project / "start").stdout
    )
    assert {row["name"] for row in rows["functions"]} & {"near", "inside", "beside"} == expected


def test_a_relative_pattern_holds_in_a_child_that_starts_elsewhere(one_python, project):
    command = "sh", "-c", f"cd / && {one_python.path} {project}/app.py"
    pytrace(
        "run", "-o", project / "t", "--include", "../pkg2", "--", *command, cwd=project / "start"
    )
    assert names(Trace(project / "t")) == {"<module>", "beside"}


def test_a_report_takes_a_pattern_from_its_own_directory_too(one_python, project):
    run(one_python.path, project / "app.py", cwd="/", env=agent_env(project / "t"))
    text = pytrace("summary", "t", "--include", "pkg2", cwd=project).stdout
    assert "beside" in text
    assert "inside" not in text
