"""Every command that reads calls takes the whole selection, and gives the same for any --jobs."""

import collections
import csv
import io
import marshal
import re
import shlex

import pytest

from support import Trace, pytrace, sample_traces
from support.synthetic_calls import report

SELECTIONS = [
    "--from 300us --to 2ms",
    "--pid 110",
    "--rank '0 , 2'",
    "--thread work*",
    "--include a,b",
    "--exclude a",
    "--min-duration 60us",
    "--max-depth 2",
    "--show-importlib",
    "--from 100us --rank 1-2 --thread MainThread --exclude b --min-duration 2ns --max-depth 3",
]
COMMANDS = [
    *("summary", "tree", "diff .", "events", "lines", "memory", "waits"),
    *("summary --by rank", "summary --by task", "summary --style tau", "summary --style apex"),
    *(f"convert -o - -f {f}" for f in ("chrome", "perfetto", "pstats", "lprof", "folded", "pprof")),
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return sample_traces.job(tmp_path_factory.mktemp("job"))


def added(pairs):
    sums = collections.Counter()
    for name, value in pairs:
        sums[name] += value
    return +sums


def self_times(job, flags):
    """By function, as each output has them."""

    def convert(name):
        return pytrace("convert", job, "-f", name, "-o", "-", *flags, text=False).stdout

    def column(rows, key):
        return added((row["name"], row[key]) for row in rows)

    folded = re.findall(r";(\w) \S+ (\d+)\n", convert("folded").decode())
    stats = marshal.loads(convert("pstats"))
    return {
        "by task": column(sample_traces.rows(job, "--by", "task", *flags), "self_ns"),
        "tree": column(report("tree", job, "-t", "0", *flags)["nodes"], "self_ns"),
        "diff": column(report("diff", job, job, *flags)["functions"], "after_self_ns"),
        "folded": added((name, int(ns)) for name, ns in folded),
        "pstats": added((key[2], round(row[2] * 1e9)) for key, row in stats.items()),
    }


@pytest.mark.parametrize("selection", SELECTIONS)
def test_every_output_agrees_with_the_summary(job, selection, tmp_path):
    flags = shlex.split(selection)
    rows = sample_traces.rows(job, *flags)
    assert rows
    assert (rows == sample_traces.rows(job)) == (selection == "--show-importlib")
    expected = added((row["name"], row["self_ns"]) for row in rows)
    for output, found in self_times(job, flags).items():
        assert found == expected, output
    log = list(csv.DictReader(io.StringIO(pytrace("events", job, "-fcsv", *flags).stdout)))
    calls = added((row["name"], row["event"] == "call") for row in log)
    assert calls == added((row["name"], row["calls"]) for row in rows)
    pytrace("convert", job, "-f", "tau", "-o", tmp_path, *flags)
    tau = "".join(path.read_text() for path in tmp_path.iterdir())
    assert calls == added((name, int(n)) for name, n in re.findall(r'\n"(\w) .*?" (\d+)', tau))
    slices = added((event["name"], event["ph"] in "BX") for event in Trace(job).events(*flags))
    assert slices == added((row["name"], row["event"] in ("call", "open")) for row in log)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_number_of_jobs_changes_nothing(job, command):
    one, *more = (
        pytrace(*command.split(), job, "--jobs", jobs, cwd=job, text=False).stdout
        for jobs in (1, 2, 7)
    )
    assert one
    assert more == [one, one]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("selection", ["--include typo", "--rank 9", "--from 1h"])
def test_a_selection_that_matches_nothing_says_so(job, command, selection):
    done = pytrace(*command.split(), job, *selection.split(), cwd=job, text=False)
    assert b"matches nothing" in done.stderr
