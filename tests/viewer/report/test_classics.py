"""The examples of summaries, run with the commands that their docstrings give."""

import csv
import io
import re
import shlex

from support import ROOT, pytrace


def outputs(example, python, directory):
    (directory / "examples").symlink_to(ROOT / "examples")
    source = (ROOT / "examples" / example).read_text()
    return [
        pytrace(*shlex.split(line.replace("python3", str(python.path))), cwd=directory).stdout
        for line in re.findall(r"^pytrace (.*)", source, re.MULTILINE)
    ]


def test_the_first_prime(main_pythons, tmp_path):
    printed, tau, apex = outputs("first_prime.py", main_pythons, tmp_path)
    assert printed == "10000019\n"
    divisions = sum(
        next((divisor for divisor in range(2, 3163) if number % divisor == 0), 3162) - 1
        for number in range(10_000_001, 10_000_020)
    )
    calls = [("<module>", 1), ("first_prime_after", 1), ("is_prime", 19), ("divides", divisions)]
    rows = [line.split() for line in tau.splitlines()[6:]]
    assert [(row[6], int(row[3])) for row in rows] == calls
    assert int(rows[2][4]) == divisions
    rows = re.findall(r"(\S+) \[\{.* : +(\d+)", apex)
    assert [(name, int(count)) for name, count in rows] == calls
    assert apex.endswith(f"Total timers : {divisions + 21}\n")


def test_nested_calls(main_pythons, tmp_path):
    _, table = outputs("nested_calls.py", main_pythons, tmp_path)
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(table))}
    source = (ROOT / "examples/nested_calls.py").read_text()
    promised = re.findall(r"(\w+) +(\d+) +(\d+) ms +(\d+) ms +(\d+) ms", source)
    assert len(promised) == 3
    for name, calls, *times in promised:
        assert rows[name]["calls"] == calls
        # A sleep is never short; how long it may be depends on the machine.
        for key, ms in zip(("self_min_ns", "self_max_ns", "self_ns"), times):
            assert int(rows[name][key]) >= int(ms) * 990_000
    own = sum(int(rows[name]["self_ns"]) for name, *_ in promised)
    assert own == int(rows["outer"]["total_ns"])
