"""Import slices, against -X importtime."""

import re

from support import decoded

IMPORTS = """
    import sys
    print("import time: begin", file=sys.stderr, flush=True)
    def load():
        import xml.dom.minidom, json
        import slow
        try:
            import missing_module
        except ImportError:
            pass
        import json
    with open("slow.py", "w") as file:
        file.write("import time, csv\\ntime.sleep(0.2)")
    load()
"""


def imports_within(image, name):
    """(depth, module, slice) in the order of their ends, as -X importtime lists them."""
    (outer,) = [call for call in image.calls if call.symbol.name == name]
    calls = decoded.within(outer, decoded.slices(image, "import"))
    return [
        (sum(bool(decoded.within(other, [call])) for other in calls), call.symbol.module, call)
        for call in sorted(calls, key=lambda call: (call.end, -call.depth))
    ]


def test_names_nesting_and_times_agree_with_importtime(python, trace):
    result = trace(python, IMPORTS, flags=["-X", "importtime"])
    lines = re.findall(r"(\d+) \| ( *)([^ |\n]+)\n", result.stderr.partition("begin")[2])
    found = imports_within(decoded.image(result), "load")
    assert [each[:2] for each in found] == [(len(indent) // 2, name) for _, indent, name in lines]
    for (_, module, call), (microseconds, _, _) in zip(found, lines):
        assert call.symbol.name == f"import {module}"
        assert call.end - call.start <= int(microseconds) * 1000 * 1.01 + 2000
    by_module = {module: call for _, module, call in found}
    assert decoded.duration([by_module["slow"]]) >= 0.2e9
    assert by_module["missing_module"].closed_by == "unwind"


def test_import_module_has_a_slice_only_when_it_loads(main_pythons, trace):
    source = """
        import importlib
        def load():
            for _ in range(3):
                importlib.import_module("colorsys")
        load()
    """
    result = trace(main_pythons, source)
    (row,) = [row for row in result.summary()["functions"] if row["name"] == "import colorsys"]
    assert (row["kind"], row["calls"], row["unfinished"]) == ("import", 1, 0)


def test_off(one_python, trace):
    result = trace(one_python, "import json", env={"events": "-imports"})
    assert not decoded.slices(decoded.image(result), "import")
