"""Cython sends monitoring events with an exception already set, which must stay the program's."""

import pytest

import support

pytestmark = pytest.mark.full

COMPILED = """
# cython: profile=True, language_level=3
import asyncio
def numbers(log):
    for item in [1, 2]:
        try: yield item
        except KeyError: yield "caught"
        finally: log.append(item)
def delegating(log): return (yield from numbers(log))
async def waiting(log):
    try: await asyncio.sleep(0)
    except KeyError: return "caught"
    finally: log.append("waiting")
async def producing(log):
    try: yield 1
    except KeyError: yield "caught"
    finally: log.append("producing")
"""
PROGRAM = """
    import compiled
    def show(action):
        try: print(action())
        except BaseException as error: print(repr(error))
    log = []
    for make in compiled.numbers, compiled.delegating, compiled.waiting:
        for is_started in False, True:
            for end in "close", "catch", "raise", "drop":
                it = make(log)
                if is_started: it.send(None)
                if end == "close": show(it.close)
                if end == "catch": show(lambda: it.throw(KeyError()))
                if end == "raise": show(lambda: it.throw(ValueError()))
                del it
    for end in (lambda: it.aclose(), lambda: it.athrow(KeyError()), lambda: it.athrow(OSError())):
        it = compiled.producing(log)
        show(lambda: it.asend(None).send(None))
        show(lambda: end().send(None))
    print(log)
"""


@pytest.mark.pythons(min=(3, 11), max=(3, 14), free_threaded=False)
def test_every_way_out_of_a_cython_generator(python, trace, tmp_path):
    python = python.with_packages("cython")
    pyx = tmp_path / "compiled.pyx"
    pyx.write_text(COMPILED.lstrip())
    support.run(python.path, "-m", "cython", pyx)
    flags = ("-O0", "-w", "-shared", "-fPIC", f"-I{python.include_dir}")
    support.compile_c(pyx.with_suffix(".c"), pyx.with_suffix(".so"), *flags)
    path = {"PYTHONPATH": tmp_path}
    settings = ({}, {"events": "c,memory"}, {"exclude": "numbers"}, {"start": "paused"})
    results = [
        trace(python, PROGRAM, env={**path, **each}, flags=["-Wignore"]) for each in settings
    ]
    plain = support.run(python.path, "-Wignore", results[0].dir.parent / "app.py", env=path)
    assert "caught" in plain.stdout
    assert {(each.stdout, "Error" in each.stderr) for each in results} == {(plain.stdout, False)}
    if python.version >= (3, 13):
        assert results[0].summary("--include", "numbers")["functions"][0]["resumes"] > 0
