"""`calls` and then `tree --call` must name why a request to a real, busy server was slow."""

import json
import re
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import serving, visit

import support

pytestmark = pytest.mark.full

MS = 1_000_000
ARGUMENTS = "get_*:symbol+name,fetch_price,do_execute:statement,render_report"


class PriceService(socketserver.StreamRequestHandler):
    def handle(self):
        if self.rfile.readline() == b"/prices/SLOW\n":
            time.sleep(0.6)
        self.wfile.write(b"1.5\n")


@pytest.fixture
def price_port():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), PriceService) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_address[1]
        server.shutdown()


def put_under_load(port):
    """Makes 200 requests of each kind, of which one is slow. Gives each one's own length."""
    quick = [
        f"/{kind}/N{number}" for number in range(199) for kind in ("quote", "history", "status")
    ]
    lengths = {}
    with ThreadPoolExecutor(4) as clients:
        # The slow requests take turns, so that each has one cause.
        for part, slow in enumerate(
            [["/quote/SLOW"], ["/history/OLD"], ["/export/600", "/status/victim"]]
        ):
            batches = [slow, *(quick[part * 3 + client :: 9] for client in range(3))]
            if part == 0:
                visit(port, ["/quote/warm", "/history/warm", "/status/warm"])
            for paths, answers in zip(
                batches, clients.map(lambda paths: visit(port, paths), batches)
            ):
                lengths.update(zip(paths, map(json.loads, answers)))
    return lengths


def largest_difference(nodes):
    """The path from the call to the leaf that took the most extra time."""
    parents = {node["parent"] for node in nodes}
    path = [max((n for n in nodes if n["id"] not in parents), key=lambda n: n["extra_ns"])]
    while path[0]["parent"] is not None:
        path.insert(0, nodes[path[0]["parent"]])
    return path


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_two_commands_name_each_cause(one_python, tmp_path, price_port, loop):
    python = one_python.with_packages("fastapi", "uvicorn", "uvloop", "sqlalchemy").path
    command = f"uvicorn slow_requests:app --loop {loop} --no-access-log --fd {{}}"
    with serving(python, tmp_path, command, PYTRACE_ARGS=ARGUMENTS, PRICE_PORT=price_port) as port:
        lengths = put_under_load(port)
    trace = support.Trace(tmp_path / "trace")

    def explain(handler, route, arguments):
        calls = trace.report("calls", "--of", handler, "--top", "0")["calls"]
        own = {c["id"]: lengths.get("/".join(["", route, *c["args"].values()])) for c in calls}
        errors = sorted(abs(c["elapsed_ns"] - own[c["id"]]) for c in calls if own[c["id"]])
        # A busy machine may preempt a handler between its entry and its reading of the clock.
        assert len(errors) == 200 and errors[189] < MS
        (call,) = (call for call in calls[:5] if call["args"] == arguments)
        tree = trace.report("tree", "--call", call["id"])
        assert tree["nodes"][0]["elapsed_ns"] == call["elapsed_ns"]
        assert abs(call["elapsed_ns"] - own[call["id"]]) < MS
        assert tree["typical"]["elapsed_ns"] < call["elapsed_ns"] / 4
        text = support.pytrace("tree", trace.dir, "--call", call["id"]).stdout
        assert max(map(len, text.splitlines())) <= 100
        path = largest_difference(tree["nodes"])
        assert path[-1]["extra_ns"] > 400 * MS, text
        return {node["name"].rpartition(".")[2]: node for node in path}, path, text

    named, path, text = explain("get_quote", "quote", {"symbol": "SLOW"})
    assert path[-1]["kind"] == "awaiting" and "readline" in named
    assert "fetch_price(path='/prices/SLOW')" in text

    named, path, text = explain("get_history", "history", {"symbol": "OLD"})
    assert "[concurrent job on AnyIO worker thread]" in text
    assert re.search(r"do_execute\(statement='SELECT count.*scan_archive", " ".join(text.split()))

    named, path, text = explain("get_status", "status", {"name": "victim"})
    assert "ready" in [node["kind"] for node in path] and path[-1]["what"] == "sleep"
    assert named["render_report"]["neighbour"] and "render_report(pages=600)" in text
