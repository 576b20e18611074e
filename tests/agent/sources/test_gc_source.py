"""Garbage collections, against gc.get_stats()."""

import json

from support import decoded

CHURN = """
    import gc, json
    def churn():
        for _ in range(30_000):
            cycle = []
            cycle.append(cycle)
        for generation in (0, 1, 1, 2, 2, 2):
            cycle = [[], []]
            cycle.append(cycle)
            gc.collect(generation)
    def measured():
        gc.enable()
        churn()
        gc.disable()
    gc.disable()
    before = gc.get_stats()
    measured()
    after = gc.get_stats()
    print(json.dumps([{key: b[key] - a[key] for key in ("collections", "collected")}
                      for a, b in zip(before, after)]))
"""


def test_counts_equal_the_interpreters(python, trace):
    result = trace(python, CHURN)
    image = decoded.image(result)
    found = [{"collections": 0, "collected": 0} for _ in range(3)]
    for mark in decoded.marks(image, decoded.ARGUMENT):
        if "measured" not in mark.stack:
            continue
        label, value = image.symbols[mark.payload[0]].name, mark.payload[1]
        generation = int(mark.stack[-1].removeprefix("gc generation "))
        if label == "generation":
            assert value == generation
            found[generation]["collections"] += 1
        elif label == "collected":
            found[generation]["collected"] += value
    assert found == json.loads(result.stdout)
    assert sum(each["collected"] for each in found) > 30_000

    (measured,) = [call for call in image.calls if call.symbol.name == "measured"]
    inside = decoded.within(measured, decoded.slices(image, "gc"))
    assert len(inside) == sum(each["collections"] for each in found)
    assert {call.closed_by for call in inside} == {"exit"}


def test_finalizers_run_inside_and_the_programs_callbacks_work(main_pythons, trace):
    source = """
        import gc
        class Cycle:
            def __del__(self): pass
        def note(phase, info):
            print(phase, info["generation"])
        gc.disable()
        gc.callbacks.append(note)
        cycle = Cycle()
        cycle.me = cycle
        del cycle
        gc.collect(1)
        gc.callbacks.remove(note)
    """
    result = trace(main_pythons, source)
    assert (result.stdout, result.stderr) == ("start 1\nstop 1\n", "")
    image = decoded.image(result)
    inside = [
        (collection.symbol.name, call.symbol.name)
        for collection in decoded.slices(image, "gc")
        for call in decoded.within(collection, image.calls)
    ]
    assert ("gc generation 1", "Cycle.__del__") in inside
    rows = result.summary()["functions"]
    assert {row["kind"] for row in rows if row["name"].startswith("gc generation")} == {"gc"}


def test_the_callback_takes_anything_and_its_removal_is_noted(one_python, trace):
    source = """
        import gc
        for arguments in ((), (1, 2), ("start", {}), ("stop", {"generation": "x"})):
            assert gc.callbacks[0](*arguments) is None
        gc.callbacks.clear()
    """
    result = trace(one_python, source)
    assert "removed pytrace's entry from gc.callbacks" in result.stderr
    assert result.summary()["truncated"]


def test_off(one_python, trace):
    result = trace(
        one_python, "import gc; gc.collect(); print(gc.callbacks)", env={"events": "-gc"}
    )
    assert result.stdout == "[]\n"
    assert not decoded.slices(decoded.image(result), "gc")
