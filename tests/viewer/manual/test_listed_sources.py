"""The help of `run` and the man page list the sources that PYTRACE_EVENTS accepts."""

import re

from support import BUILD, pytrace


def listed_sources():
    text = pytrace("run", "--help").stdout.partition("What --events")[2]
    return dict(re.findall(r"^  (\w+)  +.*?\((on|off)\)$", text, re.MULTILINE | re.DOTALL))


def test_the_help_lists_every_accepted_source():
    refusal = pytrace("run", "--events", "nonsense", "true", status=2).stderr
    assert list(listed_sources()) == re.findall(r"(\w+),", refusal.partition("list of")[2])


def test_the_help_gives_the_defaults_that_the_agent_uses(one_python, trace):
    recorded = trace(one_python, "pass").info()["settings"]["events"].split(",")
    assert [name for name, default in listed_sources().items() if default == "on"] == recorded


def test_the_man_page_lists_them_too():
    page = (BUILD / "viewer/manual/pytrace.1").read_text()
    found = re.findall(r"^\\fB(\w+)\\fR\n.*\((on|off)\)$", page, re.MULTILINE)
    assert found and dict(found) == listed_sources()
