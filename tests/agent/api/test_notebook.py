"""%%pytrace in a real IPython kernel."""

import json
import re
import shlex

import pytest

import support
from support.api_programs import run_app

CLIENT = """
    import json, sys
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip="kernel")
    manager.start_kernel()
    client, shown = manager.client(), []
    def keep(message):
        content = message["content"]
        value = content.get("data", {}).get("text/plain", "")
        shown[-1] += content.get("text", "") + content.get("ename", "") + (value and "=> " + value)
    try:
        client.start_channels()
        client.wait_for_ready(120)
        for cell in sys.argv[1:]:
            shown.append("")
            client.execute_interactive(cell, output_hook=keep, stop_on_error=False, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    print(json.dumps(shown))
"""

CELLS = {
    "setup": "%load_ext pytrace\ndef square(n):\n    return n * n",
    "plain": "%%pytrace -v t --include square\ntotal = sum(map(square, range(77)))\ntotal + 1",
    "kept": "total, t.summary(include='square')[0]['calls']",
    "lines": "%%pytrace -o out --lines cube\ndef cube(n):\n    return n**3\n%time cube(2);",
    "prints": "%%pytrace --top 0\nprint(square(2), flush=True)",
    "raises": "%%pytrace --include square\nsquare(None)",
    "option": "%%pytrace --colour\nprint('ran')",
    "setting": "%%pytrace -e colour\nprint('ran')",
    "stopped": "__import__('pytrace').recording()",
}


@pytest.mark.pythons(min=(3, 11))
def test_cells(one_python, tmp_path):
    python = one_python.with_packages("ipykernel")
    env = {"HOME": tmp_path, "JUPYTER_PATH": None}
    done = run_app(python, tmp_path, CLIENT, *CELLS.values(), env=env, quiet=False)
    shown = dict(zip(CELLS, json.loads(done.stdout)))
    assert shown["setup"] == ""
    assert re.search(r" 77 .* square", shown["plain"]) and shown["plain"].endswith("=> 149227")
    assert shown["kept"] == "=> (149226, 77)"
    assert re.search(r"^ +2 +1 .* return n\*\*3$", shown["lines"], re.M)
    assert "square" in shown["prints"]
    assert not re.search("run_cell|run_forever|EpollSelector", shown["prints"])
    assert "square" in shown["raises"] and shown["raises"].endswith("TypeError")
    assert shown["option"].startswith("UsageError: unrecognized arguments: --colour")
    assert shown["setting"].startswith("UsageError: PYTRACE_EVENTS is 'colour'")
    assert shown["stopped"] == "=> False"

    selection = shlex.split(re.search(r"The timeline: pytrace view (.*)", shown["plain"]).group(1))
    timeline = json.loads(support.pytrace("convert", *selection, "-o", "-").stdout)
    assert [event["name"] for event in timeline["traceEvents"]].count("square") == 77
