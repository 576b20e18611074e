"""docs/settings.md has every variable, flag and event that the code has, and no other."""

import re

from support import ROOT, pytrace

PAGE = (ROOT / "docs/settings.md").read_text()


def test_every_variable_has_a_row():
    sources = [path for part in ("agent", "format", "viewer") for path in ROOT.glob(f"{part}/**/*")]
    text = "".join(path.read_text() for path in sources if path.suffix in (".c", ".h", ".py"))
    variables = set(re.findall(r'"(PYTRACE_[A-Z_]+)"', text))
    assert set(re.findall(r"^\| `(PYTRACE_\w+)` \|", PAGE, re.MULTILINE)) == variables


def test_every_flag_of_run_is_beside_its_variable():
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", pytrace("run", "--help").stdout, re.M))
    expected = {
        ("PYTRACE_" + flag.upper().replace("-", "_"), flag)
        for flag in flags - {"help", "print-library"}
    }
    assert set(re.findall(r"^\| `(\w+)` \| `--([a-z-]+)`", PAGE, re.MULTILINE)) == expected


def test_every_event_has_its_default(one_python, trace):
    table = (ROOT / "docs" / "sources.md").read_text()
    events = dict(re.findall(r"^\| `([a-z]+)` \| (on|off) \|", table, re.MULTILINE))
    refusal = pytrace("run", "-e", "unknown", "--", "true", status=2).stderr
    accepted = re.search(r"a comma list of (.*), each with", refusal)[1]
    assert set(re.split(", | and ", accepted)) == set(events)
    default = trace(one_python, "pass").info()["settings"]["events"]
    assert set(default.split(",")) == {name for name, state in events.items() if state == "on"}
