"""Threads are added up in parallel, and nothing that a command prints depends on --jobs."""

import random
import resource
import subprocess

import pytest

from support import VIEWER, clean_env, pytrace
from support.synthetic import Image
from support.synthetic_calls import Call, figures, flatten, random_calls, record

JOBS = (1, 2, 3, 8)
DAMAGED = 3


def add_random_thread(image, symbols, rng, events, *, is_damaged=False):
    """Calls, resumptions, lines, allocations, pauses and switches. Some frames stay open."""
    thread, stack, now = image.thread(rng.choice(["worker", "reader", None])), [], 0
    for symbol in rng.sample(symbols, rng.randrange(3)):
        thread.open(now, symbol)
        stack.append(symbol)
    for count in range(events):
        now += rng.choice([0, 1, 7, 7, 7, 300, 90_000])
        choice = rng.random()
        if choice < 0.4 and len(stack) < 6:
            stack.append(rng.choice(symbols))
            rng.choice([thread.call, thread.call, thread.resume])(now, stack[-1])
        elif choice < 0.8 and stack:
            rng.choice([thread.exit, thread.exit, thread.unwind])(now, stack.pop())
        elif choice < 0.9:
            thread.line(now, rng.randrange(1, 9))
        elif choice < 0.96:
            thread.extended(now, 8, [rng.randrange(1, 2**40), rng.randrange(5000)])
        elif choice < 0.995:
            thread.pause(now, rng.randrange(400))
        else:
            thread.switch(now, rng.randrange(3))
            stack.clear()
        if count % 200 == 199:
            thread.seal(corrupt=is_damaged and rng.random() < 0.3)


def write_job(directory, *, is_damaged):
    rng = random.Random(5)
    for number in range(7):
        forked = number in (2, 3)
        image = Image(
            pid=1000 * (number + 1),
            ppid=1000,
            rank=number // 2 if number < 6 else None,
            forked=forked,
            settings={"event_cost_ns": "5"},
        )
        names = rng.sample(range(12), 8)
        symbols = [image.symbol(f"f{name}", line=name + 1) for name in names]
        symbols.append(image.symbol("GIL wait", "", "", 0, kind="gil"))
        image.source(symbols[0], 1, "pass\n" * 8)
        # The threads differ in length, and one process has more of them than fit in a batch.
        lengths = [5] * 150 if number == 4 else [rng.choice([20, 400, 3000]) for _ in range(4)]
        for events in lengths:
            add_random_thread(image, symbols, rng, events, is_damaged=is_damaged)
        image.write(directory, ending="killed" if number == 5 else "clean")
    return directory


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"), is_damaged=False)


@pytest.fixture(scope="module")
def damaged_job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("damaged"), is_damaged=True)


def assert_same_for_any_jobs(*arguments, cwd, status=0):
    results = [
        pytrace(*arguments, "--jobs", jobs, cwd=cwd, text=False, status=status) for jobs in JOBS
    ]
    for result in results[1:]:
        assert result.stdout == results[0].stdout
        assert result.stderr == results[0].stderr
    return results[0]


COMMANDS = [
    "summary",
    *(f"summary -f json --by {group}" for group in ("run", "thread", "process", "rank", "task")),
    "summary --style tau",
    "summary --style apex",
    "tree -f json -t 0",
    "tree -f json -t 0 --callers f3",
    "diff -f json .",
    "lines -f json",
    *(f"convert -o - -f {name}" for name in ("pstats", "folded", "pprof", "lprof")),
    "convert -o - -f pprof --weight bytes",
]


@pytest.mark.parametrize(
    "selection", ["", "--from 1ms --to 20ms --exclude f1", "--min-duration 1us --max-depth 3"]
)
@pytest.mark.parametrize("command", COMMANDS)
def test_output_is_the_same(job, command, selection):
    result = assert_same_for_any_jobs(*command.split(), job, *selection.split(), cwd=job)
    assert len(result.stdout) > 200


@pytest.mark.parametrize("command", ["summary -f json", "tree", "convert -o - -f pstats"])
def test_damage_is_reported_in_the_same_order(damaged_job, command):
    result = assert_same_for_any_jobs(*command.split(), ".", cwd=damaged_job, status=DAMAGED)
    assert result.stderr.count(b"is damaged") > 10


def test_tau_files_are_the_same(job, tmp_path):
    found = []
    for jobs in JOBS:
        pytrace("convert", job, "-f", "tau", "-o", tmp_path / "out", "--jobs", jobs)
        found.append({file.name: file.read_text() for file in (tmp_path / "out").iterdir()})
    assert len(found[0]) > 150
    assert all(files == found[0] for files in found)


def test_a_match_in_one_thread_is_a_match(tmp_path):
    image = Image()
    for number in range(9):
        record(image, [Call(f"f{number}", 0, 10)])
    path = image.write(tmp_path)
    assert not assert_same_for_any_jobs("summary", path, "--include", "f4", cwd=tmp_path).stderr
    result = assert_same_for_any_jobs("summary", path, "--include", "g", cwd=tmp_path)
    assert result.stderr.count(b"matches nothing") == 1


@pytest.mark.parametrize("jobs", JOBS)
def test_merged_figures_are_those_of_all_the_calls(tmp_path, jobs):
    """There are enough equal durations to overflow the histogram's one-byte counts in a merge."""
    image, durations = Image(), {}
    for seed in range(12):
        calls = random_calls(seed, count=1500, gaps=(0, 1, 1, 2))
        record(image, calls)
        for call, _ in flatten(calls):
            durations.setdefault(call.name, []).append(call.end - call.start)
    # A function's whole calls are its samples, even if a partial one comes first or is longer.
    image.thread().open(0, image.symbol("a")).exit(10**6, image.symbol_count)
    expected = {
        name: (len(found), min(found), max(found), sorted(found)[(len(found) - 1) // 2])
        for name, found in durations.items()
    }
    assert figures("calls min_ns max_ns p50_ns", image.write(tmp_path), "-j", jobs) == expected


def test_more_stacks_than_a_worker_may_hold(tmp_path):
    """With 8 jobs, merging gives up and the stacks are built again."""
    image = Image()
    symbols = [image.symbol(f"f{number}") for number in range(330)]
    record(image, [Call("first", 0, 10)])
    thread, now = image.thread(), 0
    for caller in symbols:
        thread.call(now, caller)
        for callee in symbols:
            thread.call(now, callee).exit(now + 1, callee)
            now += 1
        thread.exit(now, caller)
    record(image, [Call("last", 0, 10)])
    arguments = ("convert", image.write(tmp_path), "-o", "-", "-f", "folded")
    assert assert_same_for_any_jobs(*arguments, cwd=tmp_path).stdout.count(b"\n") == 330**2 + 2


def test_a_failure_to_write_stops_the_workers(job):
    with open("/dev/full", "w") as full:
        command = [VIEWER, "summary", job, "--style", "tau", "--jobs", "8"]
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, env=clean_env({}), timeout=60, check=False
        )
    assert (done.returncode, done.stderr.count(b"cannot write")) == (1, 1)


@pytest.mark.unsanitized
def test_it_works_when_no_thread_can_start(job):
    """A new thread's stack is as large as the stack limit, so a huge limit makes each one fail."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_STACK)
    done = subprocess.run(
        [VIEWER, "summary", job, "--jobs", "8"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (2**46, hard_limit)),
        capture_output=True,
        text=True,
        env=clean_env({}),
        timeout=60,
        check=True,
    )
    assert done.stdout == pytrace("summary", job, "--jobs", "1").stdout
