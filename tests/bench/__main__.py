"""Chooses what to measure, and prints each figure beside its target."""

import argparse
import sys

import pytest

from support import interpreters

from . import footprint, overhead, reading, report, tools

ON_EACH_PYTHON = {
    "overhead": overhead.overhead,
    "startup": footprint.startup,
    "memory": footprint.memory,
    "threads": footprint.threads,
    "callgrind": overhead.callgrind,
}
# The viewer's work does not depend on the interpreter, so these use only the last.
ON_ONE_PYTHON = {"summary": reading.summary, "convert": reading.convert, "scale": reading.scale}
PARTS = {**ON_EACH_PYTHON, **ON_ONE_PYTHON}
DEFAULT_PARTS = ("overhead", "startup", "memory", "summary", "convert")
TOOLS = {tool.name: tool for tool in (*tools.DEFAULT, *tools.WITH_C_CALLS)}

EXAMPLES = """examples:
  tests/bench/run.sh
  tests/bench/run.sh --parts scale,threads
  tests/bench/run.sh --parts callgrind --pythons 3.13 --tools empty,pytrace
  tests/bench/run.sh --parts overhead --tools empty,pytrace --variant PYTRACE_THROTTLE=1
"""


def list_of(convert):
    return lambda text: [convert(word.strip()) for word in text.split(",")]


def one_of(names):
    def check(name):
        if name not in names:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(names)}")
        return name

    return check


def count(text):
    if not text.replace("e", "", 1).isdigit() or float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count such as 3 or 1e8")
    return int(float(text))


def interpreter(name):
    python = interpreters.find(name)
    if python is None:
        raise argparse.ArgumentTypeError(f"no Python {name} here; tests/run.sh --full fetches it")
    return python


def variant(text):
    pairs = [word.partition("=") for word in text.split()]
    if not pairs or not all(name.startswith("PYTRACE_") and equals for name, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 'PYTRACE_A=1 PYTRACE_B=2'")
    name = text.replace("PYTRACE_", "").lower()
    return tools.Tool(f"pytrace {name}", settings={name: value for name, _, value in pairs})


def parse_options():
    parser = argparse.ArgumentParser(
        prog="tests/bench/run.sh",
        description="Measures pytrace beside its peers. Run it on a quiet machine.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def add(flag, kind, default, text):
        parser.add_argument(flag, type=kind, default=default, help=f"{text} (default: {default})")

    add("--parts", list_of(one_of(PARTS)), ",".join(DEFAULT_PARTS), "of " + ", ".join(PARTS))
    add("--pythons", list_of(interpreter), "3.11,3.13", "interpreters, by their names in the tests")
    add(
        "--tools",
        list_of(one_of(TOOLS)),
        ",".join(tool.name for tool in tools.DEFAULT),
        "tools to compare; cprofile+c and viztracer+c also record C calls",
    )
    add("--benchmarks", list_of(one_of(tools.LOOPS)), None, "some of " + ", ".join(tools.LOOPS))
    add("--rounds", count, 3, "interleaved runs of everything")
    add("--events", count, "1e8", "the long run of `memory` and `summary`")
    add("--lengths", list_of(count), "1e7,1e8,1e9", "the traces of `scale`, in events")
    add("--threads", count, 1000, "live threads; there are ten times as many short ones")
    parser.add_argument(
        "--variant",
        type=variant,
        action="append",
        default=[],
        help="also run pytrace with these settings, separated by spaces; may be repeated",
    )
    options = parser.parse_args()
    chosen = [tool for name, tool in TOOLS.items() if name in ("untraced", *options.tools)]
    options.tools = chosen + options.variant
    return options


def main():
    options = parse_options()
    print(tools.machine())
    print(", ".join("{} is {}.{}.{}".format(p.name, *p.version) for p in options.pythons))
    figures, failed = [], False
    for part in options.parts:
        for python in options.pythons if part in ON_EACH_PYTHON else options.pythons[-1:]:
            print(f"==> {part} on {python.name}", file=sys.stderr, flush=True)
            # One part that fails must not cost the figures of the others.
            try:
                figures.extend(PARTS[part](options, python))
            except (AssertionError, pytest.skip.Exception) as error:
                print(f"{part} FAILED on {python.name}: {error}")
                failed = True
    report.print_figures(figures)
    sys.exit(failed)


main()
