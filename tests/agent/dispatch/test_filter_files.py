"""PerfStubs' filter files."""

import json

import pytest

from support import pytrace

PROGRAM = """
class Solver:
    def step(self): helper_a(), helper_b()
def helper_a(): tiny()
def helper_b(): pass
def tiny(): pass
def größe𐐀(): pass
Solver().step(), größe𐐀()
"""
EVERY = {"<module>", "Solver", "Solver.step", "helper_a", "helper_b", "tiny", "größe𐐀"}
TEXT = '{\n  "exclude_timers": ["^helper_", "ße𐐀"]\n}\n'
KEPT = EVERY - {"helper_a", "helper_b", "größe𐐀"}


@pytest.fixture
def filtered(one_python, trace, tmp_path):
    def run(content, variable="PYTRACE_FILTER"):
        path = tmp_path / "filter.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return trace(one_python, PROGRAM, env={variable: "../filter.json"})

    return run


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({}, EVERY),
        (
            {"include_timers": ["^step$", "elper"], "comment": 1},
            {"Solver.step", "helper_a", "helper_b"},
        ),
        ({"include_timers": ["helper"], "exclude_timers": ["_b"]}, {"helper_a"}),
        ({"include_timers": ["HELPER"]}, set()),
        ({"include_timers": []}, set()),
        ({"include_timers": ['"tiny"']}, {"tiny"}),
        ({"include_timers": [r"\u0074iny|[^]{9}x"]}, {"tiny"}),
        ({"include_files": [r"app\.py$"], "include_timers": ["tiny"]}, {"tiny"}),
        ({"include_files": ["elsewhere"], "include_timers": ["tiny"]}, set()),
        ({"exclude_files": ["app"]}, set()),
    ],
)
def test_the_meaning_is_perfstubs(filtered, rules, kept):
    result = filtered(json.dumps(rules))
    assert set(result.rows()) == kept
    keeps_none = not any(row["kind"] == "python" for row in result.summary()["functions"])
    assert result.stderr.endswith("filter.json' kept no function that ran\n") == keeps_none
    assert len(result.stderr.splitlines()) == keeps_none


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n"),
        "// mine\n# too\n" + TEXT,
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.replace('"]', '",],'),
        '{"exclude_timers": ["^helper_"], "note": "", "note": null, "exclude_timers": ["ße"]}',
    ],
    ids=[
        "bom",
        "crlf",
        "comments",
        "utf-16",
        "utf-16-le",
        "utf-16-be",
        "trailing commas",
        "repeated keys",
    ],
)
def test_files_as_people_save_them(filtered, content):
    assert set(filtered(content).rows()) == KEPT


def test_perfstubs_own_variable(filtered):
    assert set(filtered(TEXT, "PERFSTUBS_PYTHON_FILTER_FILENAME").rows()) == KEPT


def test_a_bad_pattern_is_skipped(filtered):
    result = filtered('{\n "exclude_timers": ["(", "tiny"]}')
    assert set(result.rows()) == EVERY - {"tiny"}
    assert "filter.json:2:2: skipped the pattern '(' of exclude_timers: missing" in result.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "1:1: expected a JSON object"),
        ('["a"]', "1:1: expected a JSON object"),
        ('{"a": 1\n "b": 2}', "2:2: expected ',' or '}'"),
        ('{"exclude_timers": "a"}', "1:2: exclude_timers must be an array of strings"),
        ('{\n"exclude_timers": ["a\\.b"]}', "2:23: invalid string sequence (write a backslash as"),
        ('{"exclude_timers": ["a"', "1:24: unexpected end of data"),
        ("{“a”: 1}", "1:2: expected a key in double quotes"),
        ("{} x", "1:4: there is text after"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(filtered, tmp_path, content, message):
    result = filtered(content)
    (line,) = result.stderr.splitlines()
    assert f"filter.json:{message}" in line
    assert line.endswith("; running untraced")
    assert not result.dir.exists()
    done = pytrace("run", "--filter", "filter.json", "true", cwd=tmp_path, status=2)
    assert message in done.stderr


def test_a_missing_file_is_named(tmp_path):
    done = pytrace("run", "--filter", "absent.json", "true", cwd=tmp_path, status=2)
    assert done.stderr == "pytrace: filter file absent.json: No such file or directory\n"


def test_a_child_in_another_directory_finds_the_file(one_python, trace, tmp_path):
    (tmp_path / "filter.json").write_text('{"exclude_timers": ["dropped"]}')
    source = """
        import subprocess, sys
        def kept(): pass
        def dropped(): pass
        if sys.argv[1:]: kept(), dropped()
        else: subprocess.run([sys.executable, __file__, "child"], cwd="/")
        """
    assert set(trace(one_python, source, env={"filter": "../filter.json"}).rows()) == {
        "<module>",
        "kept",
    }
