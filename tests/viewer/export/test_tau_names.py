"""TAU's `pprof` strips each timer's place, and adds up the timers that then have one name."""

import re

from support import pytrace
from support.synthetic import Image


def as_pprof_reads(directory, tmp_path):
    """The inclusive microseconds by name, in the first thread."""
    pytrace("convert", directory, "-f", "tau", "-o", tmp_path / "out")
    text = (tmp_path / "out/profile.0.0.0").read_text()
    rows = re.findall(r'^"(.*)" \d+ \d+ \d+ (\d+) 0 GROUP', text, re.MULTILINE)
    names = [" ".join(re.sub(r"\[\{.*?\}\]", "", name).split()) for name, _ in rows]
    assert len(set(names)) == len(names)
    return {name: int(total) for name, (_, total) in zip(names, rows)}


def test_namesakes_get_the_shortest_names_that_differ(tmp_path):
    image = Image()
    thread = image.thread()
    symbols = [
        image.symbol("alone"),
        image.symbol("<module>"),
        image.symbol("<module>", "json", "/lib/json.py"),
        image.symbol("x[{1}]", kind="span"),
        image.symbol("x[{2}]", kind="span"),
        image.symbol("a b", "", "", 0, "span"),
        image.symbol("a  b", "", "", 0, "span"),
        image.symbol(".TAU application", "", "", 0, "span"),
        image.symbol("f", "m", "/one/m.py", 3),
        image.symbol("f", "m", "/one/m.py", 9),
    ]
    for number, symbol in enumerate(symbols):
        thread.call(1000 * number, symbol).exit(1000 * number + 1000, symbol)
    names = set(as_pprof_reads(image.write(tmp_path / "t"), tmp_path))
    assert len(names) == len(symbols) + 1
    assert {"alone", "__main__.<module>", "json.<module>"} < names


def test_no_timer_of_a_real_program_exceeds_the_run(one_python, trace, tmp_path):
    source = """
        import asyncio, json
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        fib(15)
        """
    totals = as_pprof_reads(trace(one_python, source).dir, tmp_path)
    assert {"fib", "asyncio.<module>", "json.<module>"} < set(totals)
    assert max(totals.values()) == totals[".TAU application"]
