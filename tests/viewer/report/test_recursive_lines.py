"""A recursive function's lines add up to the function's time."""

import re

from support import pytrace
from support.synthetic import Image
from support.synthetic_calls import report


def test_a_recursive_call_s_time_goes_to_its_own_lines(tmp_path):
    image = Image()
    f, between = image.symbol("f"), image.symbol("between")
    thread = image.thread().call(0, f).line(0, 2).line(10, 3).call(11, between)
    thread.call(13, f).line(14, 2).line(54, 4).exit(60, f)
    thread.exit(65, between).line(70, 4).exit(100, f)
    (function,) = report("lines", image.write(tmp_path))["functions"]
    times = {row["line"]: (row["total_ns"], row["innermost_ns"]) for row in function["lines"]}
    assert times == {2: (50, 50), 3: (60, 14), 4: (36, 36)}
    assert function["total_ns"] == 100


def test_the_shares_of_a_real_function_add_up(main_pythons, trace):
    source = """
        def fib(n):
            if n < 2:
                return n
            a = fib(n - 1)
            return a + fib(n - 2)
        fib(15)
        """
    result = trace(main_pythons, source, env={"lines": "fib"})
    (function,) = result.report("lines")["functions"]
    assert sum(row["innermost_ns"] for row in function["lines"]) == function["total_ns"]
    text = pytrace("lines", result.dir).stdout
    shares = re.findall(r"^ +\d+ +\d+ +[\d.]+ +[\d.]+ +([\d.]+) ", text, re.MULTILINE)
    assert len(shares) == 4
    assert 99.7 <= sum(map(float, shares)) <= 100.3
