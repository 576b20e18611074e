"""The selections --root and --kind."""

from collections import Counter

import pytest

from support import pytrace
from support.api_programs import run_app
from support.synthetic import Image
from support.synthetic_calls import figures, flatten, random_calls, record


@pytest.mark.parametrize("seed", range(3))
def test_a_root_keeps_its_calls_and_all_beneath_them(tmp_path, seed):
    trees = random_calls(seed)
    trace = record(Image(), trees, seal_every=50).write(tmp_path)
    counts, totals = Counter(), Counter()
    for call, callers in flatten(trees):
        path = (*callers, call.name)
        roots = [depth for depth, name in enumerate(path) if name in "ab"]
        if roots:
            counts[call.name] += 1
            # A caller outside the root does not make this call a recursive one.
            totals[call.name] += (call.end - call.start) * (call.name not in callers[roots[0] :])
    expected = {name: (counts[name], totals[name]) for name in counts}
    assert figures("calls total_ns", trace, "--root", "a,b") == expected


PROGRAM = """
import asyncio, gc, time, pytrace
kept = []
def work(size):
    kept.append(bytearray(size))
    time.sleep(0.003)
async def wanted():
    for _ in range(3):
        await asyncio.sleep(0)
        with pytrace.span("step"):
            work(1_000_000)
async def other():
    for _ in range(5):
        await asyncio.sleep(0)
        pytrace.instant("noise")
        work(10_000_000)
async def main():
    await asyncio.gather(wanted(), other())
asyncio.run(main())
gc.collect()
"""


def test_every_report_follows_a_root_across_its_resumptions(one_python, tmp_path):
    settings = {"PYTRACE_EVENTS": "+memory", "PYTRACE_LINES": "work"}
    trace = run_app(one_python, tmp_path, PROGRAM, preload=settings)

    def rows(command, key="functions"):
        return trace.report(command, "--root", "wanted")[key]

    calls = {row["name"]: row["calls"] for row in rows("summary")}
    assert (calls["wanted"], calls["work"], "other" in calls) == (1, 3, False)
    assert [line["hits"] for line in rows("lines")[0]["lines"] if line["hits"]] == [3, 3]
    assert sum(row["count"] for row in rows("waits", "waits") if row["what"] == "sleep") == 3
    assert 3_000_000 <= sum(row["allocated_bytes"] for row in rows("memory")) < 4_000_000
    assert not {"noise", "other", "main"} & {row["name"] for row in rows("events", "events")}
    names = Counter(event["name"] for event in trace.events("--root", "wanted"))
    assert (names["work"], names["noise"]) == (3, 0)

    assert list(figures("calls", trace.dir, "--kind", "span")) == ["step"]
    kinds = {row["kind"] for row in trace.report("summary", "--kind", "gc, import")["functions"]}
    assert kinds == {"gc", "import"}
    assert "span" in pytrace("summary", trace.dir, "--kind", "label", status=2).stderr
