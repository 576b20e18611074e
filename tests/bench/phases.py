"""Runs in the interpreter being measured: short phases of work, for `true-times` and `calibration`.

Its argument is a set of phases, whose names it prints. Then it reads lines such as `json@3`. For
each it runs that phase, from a function with the line as its name, so that a trace's summary has a
row for it; and it prints the nanoseconds that the function took.

JUDGED is what corrected times are checked against. The viewer's factors come from CALIBRATING, so
keep the two sets apart.
"""

import argparse
import ast
import calendar
import configparser
import copy
import dataclasses
import decimal
import difflib
import email
import fractions
import gc
import heapq
import html.parser
import io
import ipaddress
import json
import logging
import pathlib
import pickle
import plistlib
import pprint
import random
import re
import shlex
import statistics
import sys
import textwrap
import time
import tokenize
import urllib.parse
import xml.dom.minidom
import zlib

SOURCE = pathlib.Path(textwrap.__file__).read_text()
LINES = SOURCE.splitlines()
WRAPPER = next(node for node in ast.parse(SOURCE).body if isinstance(node, ast.ClassDef))
METHODS = ast.Module(WRAPPER.body[-5:], [])
RECORDS = [{"id": i, "name": f"n{i}", "tags": ["a", "b"], "size": i * 1.5} for i in range(200)]
NUMBERS = random.Random(1).sample(range(100_000), 2000)
JUDGED, CALIBRATING = {}, {}


def phase(group, loops):
    """Adds a function to a set. `loops` calls of it should take about a millisecond, so that some
    passes run undisturbed even on a busy machine."""

    def add(function):
        group[function.__name__.rstrip("_")] = function, loops
        return function

    return add


@phase(JUDGED, 1)
def json_():
    json.loads("".join(json.JSONEncoder(indent=1).iterencode(RECORDS)))


@phase(JUDGED, 1)
def re_():
    re.purge()
    re.compile(tokenize.Number + r"|(?P<word>[a-z_]\w*)\s*(?:=|\+=)\s*(\d+|'[^']*')")


@phase(JUDGED, 1)
def argparse_():
    parser = argparse.ArgumentParser(prog="tool")
    for number in range(12):
        parser.add_argument(f"--option{number}", type=int, help="a number of some kind")
    parser.parse_args(["--option3", "4", "--option7=9"])
    parser.format_help()


@phase(JUDGED, 2)
def fractions_():
    total = fractions.Fraction(0)
    for number in range(1, 300):
        total += fractions.Fraction(number % 7, number % 11 + 1) * fractions.Fraction(2, 3)


@phase(JUDGED, 1)
def statistics_():
    statistics.stdev(NUMBERS)
    statistics.quantiles(NUMBERS)
    statistics.harmonic_mean(NUMBERS[:100])


@phase(JUDGED, 1)
def ast_():
    ast.unparse(METHODS)


@phase(JUDGED, 1)
def pickle_():
    pickle._loads(pickle._dumps(RECORDS[:60]))


@phase(JUDGED, 1)
def difflib_():
    list(difflib.ndiff(LINES[20:27], [line.replace("e", "a") for line in LINES[20:27]]))


@phase(JUDGED, 1)
def decimal_():
    cent = decimal.Decimal("0.01")
    for number in NUMBERS:
        (decimal.Decimal(number) / 7).quantize(cent)


@phase(JUDGED, 1)
def heapq_():
    runs = [sorted(NUMBERS[start::8]) for start in range(8)]
    heapq.nsmallest(50, heapq.merge(*runs), key=lambda number: number % 1000)


@phase(JUDGED, 5)
def generators():
    squares = (number * number for number in NUMBERS)
    odd = (square for square in squares if square & 1)
    sum(square % 10 for square in odd)


@phase(JUDGED, 1)
def sleep():
    time.sleep(0.001)


@phase(JUDGED, 1)
def one_c_call():
    zlib.compress(SOURCE.encode() * 2, 9)


def _scale(number):
    return number * 3 + 1


@phase(JUDGED, 8)
def tiny_helper():
    total = 0
    for number in NUMBERS:
        total += _scale(number)


@phase(JUDGED, 8)
def inline():
    total = 0
    for number in NUMBERS:
        total += number * 3 + 1


@phase(CALIBRATING, 1)
def pprint_():
    pprint.pformat(RECORDS[:40], width=40)


@phase(CALIBRATING, 1)
def deepcopy():
    copy.deepcopy(RECORDS)


@phase(CALIBRATING, 1)
def plistlib_():
    plistlib.loads(plistlib.dumps(RECORDS[:30]))


@phase(CALIBRATING, 1)
def minidom():
    xml.dom.minidom.parseString("<a>" + "<b c='d'>text</b>" * 100 + "</a>").toprettyxml()


@phase(CALIBRATING, 1)
def html_():
    html.parser.HTMLParser().feed("<p class='a'>some <b>text</b></p>" * 100)


@phase(CALIBRATING, 10)
def email_():
    email.message_from_string("To: a@example.org\nSubject: hello\n\nsome\ntext\n").as_string()


@phase(CALIBRATING, 2)
def configparser_():
    parser = configparser.ConfigParser()
    parser.read_dict({f"s{i}": {"a": "1", "b": "%(a)s2"} for i in range(20)})
    for section in parser.values():
        dict(section)


@phase(CALIBRATING, 1)
def logging_():
    logger = logging.Logger("log")
    logger.addHandler(logging.StreamHandler(io.StringIO()))
    for number in range(100):
        logger.info("%d", number)


@phase(CALIBRATING, 1)
def ipaddress_():
    network = ipaddress.ip_network("10.0.0.0/24")
    for host in network.hosts():
        assert ipaddress.ip_address(str(host)) in network


@phase(CALIBRATING, 40)
def urls():
    query = urllib.parse.urlencode(RECORDS[0])
    urllib.parse.parse_qs(urllib.parse.urlparse("//example.org/a?" + query).query)


@phase(CALIBRATING, 1)
def random_():
    chance = random.Random(2)
    for _ in range(1000):
        chance.randint(1, 6)
        chance.choice(LINES)


@phase(CALIBRATING, 2)
def calendar_():
    calendar.TextCalendar().formatyear(2000)


@phase(CALIBRATING, 2)
def shlex_():
    shlex.split("a 'b c' d=e " * 100)


@dataclasses.dataclass(order=True)
class Point:
    x: int
    y: int

    def is_left_of(self, other):
        return self.x < other.x


@phase(CALIBRATING, 1)
def dataclasses_():
    sorted(Point(number % 50, number) for number in NUMBERS[:500])


@phase(CALIBRATING, 8)
def methods():
    left, right = Point(1, 2), Point(3, 4)
    for _ in NUMBERS:
        left.is_left_of(right)


def _distance(a, b):
    return abs(a - b)


def _is_blank(line):
    return not line


@phase(CALIBRATING, 6)
def functions():
    previous = 0
    for number in NUMBERS:
        previous = _distance(previous, number)


@phase(CALIBRATING, 30)
def predicates():
    return [line for line in LINES if not _is_blank(line)]


def _fibonacci(n):
    return n if n < 2 else _fibonacci(n - 1) + _fibonacci(n - 2)


@phase(CALIBRATING, 1)
def recursion():
    _fibonacci(20)


@phase(CALIBRATING, 8)
def callbacks():
    max(NUMBERS, key=lambda number: -number)


def _pairs(items):
    for item in items:
        yield item, item


@phase(CALIBRATING, 10)
def yields_to_python():
    for _ in _pairs(NUMBERS):
        pass


def _leaves(depth):
    if depth:
        yield from _leaves(depth - 1)
        yield from _leaves(depth - 1)
    else:
        yield from "abc"


@phase(CALIBRATING, 4)
def delegation():
    list(_leaves(7))


@phase(CALIBRATING, 12)
def yields_to_c():
    all(line is not None for line in LINES * 4)


def named_caller(name):
    namespace = {}
    exec("def call(work, loops):\n for _ in range(loops): work()", namespace)
    call = namespace["call"]
    names = {key: name for key in ("co_name", "co_qualname") if hasattr(call.__code__, key)}
    call.__code__ = call.__code__.replace(**names)
    return call


def main(group):
    # A collection would fall on whichever phase happened to be running.
    gc.disable()
    for work, _ in group.values():
        work()
    print(*group, flush=True)
    for line in sys.stdin:
        work, loops = group[line.partition("@")[0]]
        call = named_caller(line.strip())
        gc.collect(0)
        start = time.perf_counter_ns()
        call(work, loops)
        print(time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main({"judged": JUDGED, "calibrating": CALIBRATING}[sys.argv[1]])
