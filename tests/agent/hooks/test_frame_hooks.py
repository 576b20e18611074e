"""Up to 3.11, the agent shares the interpreter's one frame-evaluation hook with other tools."""

from pathlib import Path

import pytest

import support
from support.compatibility import WORK_TREE, module_tree, with_work

pytestmark = pytest.mark.pythons(max=(3, 11))

PROGRAM = """
    import ctypes, sys
    hook = ctypes.PyDLL(sys.argv[1])
    install, remove, frames = hook.hook_install, hook.hook_remove, hook.hook_frames
    def attach(chains):
        install(chains)
    work()
    {}
    work()
    print(frames(), flush=True)
    {}
"""
ENDINGS = {"stays": "", "is removed": "remove()"}


@pytest.fixture
def hooked(python, trace, tmp_path):
    source = Path(__file__).with_name("frame_hook.c")
    library = support.compile_c(
        source, tmp_path / "hook.so", "-shared", "-fPIC", f"-I{python.include_dir}"
    )
    return lambda *parts: with_work(PROGRAM.format(*parts)), library


def run_hooked(trace, python, hooked, *parts):
    make_source, library = hooked
    result = trace(python, make_source(*parts), args=[library])
    plain = support.run(python.path, result.dir.parent / "app.py", library)
    assert result.stdout == plain.stdout
    assert int(result.stdout) >= WORK_TREE.count("\n")
    return result


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_hook_that_chains_loses_nothing(python, trace, hooked, ending):
    result = run_hooked(trace, python, hooked, "attach(True)", ENDINGS[ending])
    assert result.tree() == module_tree(WORK_TREE, "attach\n", WORK_TREE)
    assert result.stderr == ""
    assert result.info()["notes"] == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_hook_that_does_not_chain_is_reported(python, trace, hooked, ending):
    result = run_hooked(trace, python, hooked, "attach(False)", ENDINGS[ending])
    assert result.tree() == module_tree(WORK_TREE, "attach\n")
    assert "calls are missing" in str(result.info()["notes"])
    assert "calls are missing" in support.pytrace("summary", result.dir).stderr
