"""`tree --by` and `lines --by` against `summary --by`, and the chains that `tree` collapses."""

import collections
import csv
import re

import pytest

from support import pytrace

WORKERS = """
    import asyncio, os, threading

    def step(count):
        for _ in range(count):
            pass

    async def job(count):
        for _ in range(count):
            step(count)
            await asyncio.sleep(0)

    async def main():
        asyncio.get_running_loop().call_soon(step, 1)
        await asyncio.gather(*(asyncio.create_task(job(n), name=f"job-{n}") for n in (2, 3)))

    threads = [threading.Thread(target=step, args=(n,), name=f"worker-{n}") for n in (5, 7)]
    for thread in threads:
        thread.start()
        thread.join()
    asyncio.run(main())
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        step(11)
"""
KEYS = ("rank", "pid", "tid", "thread", "task_id", "task")


def group_of(row):
    return tuple((key, row[key]) for key in KEYS if key in row)


@pytest.mark.parametrize("by", ["thread", "process", "rank", "task"])
def test_groups_are_those_of_the_summary(one_python, trace, by):
    result = trace(one_python, WORKERS, env={"PYTRACE_LINES": "step"})
    rows = result.report("summary", "--by", by)["functions"]
    tree = result.report("tree", "--by", by, "--threshold", "0")
    assert tree == result.report("tree", "--by", by, "--threshold", "0", "--jobs", "4")
    expected, found = collections.Counter(), collections.Counter()
    for sums, source in (expected, rows), (found, tree["nodes"]):
        for row in source:
            for figure in "calls", "self_ns":
                sums[group_of(row), row["name"], row["file"], figure] += row[figure]
    assert found == expected
    assert tree["total_ns"] == sum(node["self_ns"] for node in tree["nodes"])

    calls = {group_of(row): row["calls"] for row in rows if row["name"] == "step"}
    callers = result.report("tree", "--by", by, "--callers", "step", "--threshold", "0")["nodes"]
    assert {group_of(node): node["calls"] for node in callers if not node["depth"]} == calls
    timed = result.report("lines", "--by", by)["functions"]
    hits = {group_of(f): [line["hits"] for line in f["lines"]] for f in timed}
    assert {group: loop - body for group, (_, loop, body) in hits.items()} == calls


def test_text_and_csv_name_the_groups(one_python, trace):
    path = trace(one_python, WORKERS, env={"PYTRACE_LINES": "step"}).dir
    text = pytrace("tree", path, "--by", "task", "--threshold", "0", "--include", "@app").stdout
    assert re.search(r"  task job-3 of process \d+\n.*    job .*\n.*      step ", text)
    assert re.search(r"  thread worker-5 \(\d+\), outside tasks\n.*    step ", text)
    assert "\nIn: thread worker-7 (" in pytrace("lines", path, "--by", "thread").stdout
    rows = csv.DictReader(pytrace("lines", path, "--by", "task", "-f", "csv").stdout.splitlines())
    assert tuple(rows.fieldnames[-6:]) == KEYS
    assert {row["task"] for row in rows} == {"", "job-2", "job-3"}


def test_only_library_frames_are_collapsed(one_python, trace):
    source = """
        import time, unittest

        def passes_on(): also_passes_on()
        def also_passes_on(): work()
        def work(): time.sleep(0.2)

        class Case(unittest.TestCase):
            def test(self): passes_on()

        suite = unittest.TestSuite([unittest.TestSuite([Case("test")])])
        suite.run(unittest.TestResult())
    """
    result = trace(one_python, source)
    flags = ("--threshold", "0.5%", "--min-duration", "190ms")
    names = [node["name"] for node in result.report("tree", *flags)["nodes"]]
    start = next(i for i, name in enumerate(names) if name.endswith("run"))
    hidden = len(names) - start - 5

    def shown(*more):
        table = pytrace("tree", result.dir, *flags, *more).stdout.split("\n\n")[0].splitlines()
        column = table[0].index("function")
        return [re.split(r"\s{2,}", line[column:].strip())[0] for line in table[1:]]

    assert hidden >= 4
    assert shown("--all-frames") == names
    assert shown() == [*names[: start + 1], f"... {hidden} frames of unittest", *names[-4:]]
