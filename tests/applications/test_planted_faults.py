"""Real servers, pools and clients, each with a planted fault that the first screen must name."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import PROGRAMS, environment, serving, visit

import support
from support import postgres

pytestmark = pytest.mark.full

PACKAGES = "fastapi uvicorn uvloop gunicorn distributed joblib psycopg psycopg-binary"
MS = 1_000_000


@pytest.fixture
def interpreter(one_python):
    return one_python.with_packages(*PACKAGES.split()).path


def run_job(interpreter, scratch, *arguments):
    done = support.run(interpreter, *arguments, cwd=PROGRAMS, env=environment(scratch))
    return support.Trace(scratch / "trace", done.stdout, done.stderr)


class FirstScreen:
    """What `pytrace summary` prints without options."""

    def __init__(self, trace):
        self.text = support.pytrace("summary", trace.dir).stdout
        assert max(map(len, self.text.splitlines())) <= 100, self.text
        self.findings = " ".join(self.text.partition("Computing:")[0].split())

    def rows(self, title):
        table = self.text.partition(f"{title}:")[2].partition("\n\n")[0]
        return [line for line in table.splitlines()[2:] if line[:12].strip()]

    def check_leads(self, title, pattern):
        assert any(re.search(pattern, row) for row in self.rows(title)[:3]), self.text


def check_idle(trace, *places):
    """The waits of the function at each of these (module, name) are idle, and so out of sight."""
    rows = trace.summary()["functions"]
    for place in places:
        (row,) = (row for row in rows if (row["module"], row["name"]) == place)
        assert row["idle_ns"] > row["wait_ns"] / 2 > 0, row
    assert "\nIdle: " in FirstScreen(trace).text


def longest_wait(trace, name):
    rows = [row for row in trace.report("waits")["waits"] if row["name"] == name]
    assert rows and not any(row["idle"] for row in rows), rows
    return max(rows, key=lambda row: row["total_ns"])


def check_job(trace):
    screen = FirstScreen(trace)
    screen.check_leads("Computing", r" score ")
    screen.check_leads("Held up", r" fetch +sleep")


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_uvicorn_with_a_handler_that_blocks_the_loop(interpreter, tmp_path, loop):
    command = f"uvicorn blocked_loop:app --fd {{}} --loop {loop}"
    with serving(interpreter, tmp_path, command) as port:
        answers = visit(port, ["/awaits", "/threaded", "/report"] * 4)
    assert answers == [b'{"rows":1}', b'{"rows":2}', b'{"rows":3}'] * 4
    trace = support.Trace(tmp_path / "trace")
    screen = FirstScreen(trace)
    screen.check_leads("Held up", r" load_report +sleep")
    assert re.search(r"event loop.* blocked.* load_report", screen.findings), screen.text
    assert longest_wait(trace, "load_report")["count"] == 4
    assert screen.text.startswith("1 process was killed while idle"), screen.text
    assert screen.text.splitlines()[2].startswith("! "), screen.text
    poller = ("selectors", "EpollSelector.select")
    check_idle(trace, ("asyncio.runners", "Runner.run") if loop == "uvloop" else poller)


def test_gunicorn_with_threads_that_fight_for_a_lock(interpreter, tmp_path):
    command = "gunicorn contended_lock --bind fd://{} --threads 8 --timeout 0 --keep-alive 60"
    with serving(interpreter, tmp_path, command) as port, ThreadPoolExecutor(4) as clients:
        visit(port, ["/price"])
        writer = clients.submit(visit, port, ["/refresh"] * 8)

        def read_meanwhile():
            while not writer.done():
                assert visit(port, ["/price"]) == [b"42"]

        for client in [writer, *(clients.submit(read_meanwhile) for _ in range(3))]:
            client.result()
    trace = support.Trace(tmp_path / "trace")
    FirstScreen(trace).check_leads("Held up", r" read_price +lock.* refresh_prices")
    wait = longest_wait(trace, "read_price")
    assert (wait["what"], wait["holder"]) == ("lock", "refresh_prices")
    check_idle(
        trace,
        ("concurrent.futures.thread", "_worker"),
        ("gunicorn.arbiter", "Arbiter.wait_for_signals"),
    )


def test_dask(interpreter, tmp_path):
    trace = run_job(interpreter, tmp_path, "dask_job.py")
    assert trace.stdout == "33\n"
    check_job(trace)
    rows = FirstScreen(trace).rows("Held up")
    assert not any(re.search(r" main +lock", row) for row in rows), rows
    check_idle(trace, ("selectors", "EpollSelector.select"), ("distributed.profile", "_watch"))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib(interpreter, tmp_path, backend):
    trace = run_job(interpreter, tmp_path, "joblib_job.py", backend)
    assert trace.stdout == "5\n"
    check_job(trace)
    if backend == "loky":
        check_idle(trace, ("selectors", "_PollLikeSelector.select"))
    else:
        pool = "multiprocessing.pool"
        check_idle(trace, (pool, "Pool._handle_tasks"), (pool, "Pool._handle_results"))


def test_a_slow_query_to_postgresql(interpreter, tmp_path):
    with postgres.server() as port:
        address = f"host=127.0.0.1 port={port} user=postgres dbname=postgres"
        trace = run_job(interpreter, tmp_path, "slow_query.py", address)
    assert trace.stdout == "204\n"
    FirstScreen(trace).check_leads("Held up", rf" monthly_totals +socket.*127\.0\.0\.1:{port}")
    wait = longest_wait(trace, "monthly_totals")
    assert (wait["what"], wait["target"]) == ("socket", f"127.0.0.1:{port}")
    assert wait["total_ns"] > 500 * MS
