"""Runs modules of CPython's own tests untraced and traced, and prints the cases that differ.

Exits 1 if a difference is not in known.txt, or if `pytrace check` finds a trace damaged.
"""

import argparse
import collections
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatchcase
from pathlib import Path

from support import interpreters

from . import comparison, modules


def known_cases(python):
    lines = Path(__file__).with_name("known.txt").read_text().splitlines()
    entries = [line.split() for line in lines if line.startswith(" ")]
    return [cases for series, cases in entries if fnmatchcase(python.series, series)]


def with_tests(name):
    """The first interpreter of this name or series that has its test package, or None."""
    named = (python for python in interpreters.installed() if name in (python.name, python.series))
    return next(filter(comparison.has_tests, named), None)


def judge(python, module):
    """Gives one module's counts, and the text to print."""
    patterns = known_cases(python)

    def is_known(case):
        return any(fnmatchcase(case, pattern) for pattern in patterns)

    result = comparison.compare(python, module, is_known)
    new = {case: pair for case, pair in result.differences.items() if not is_known(case)}
    outcomes = [each for case, each in result.outcomes.items() if case != comparison.EXIT_STATUS]
    counts = {
        "modules": int(bool(outcomes)),
        "cases": len(outcomes),
        "skipped": outcomes.count("skipped"),
        "known": len(result.differences) - len(new),
        "unstable": len(result.unstable),
        "new": len(new),
    }
    lines = [f"{python.name} {module}: {len(outcomes)} cases"]
    for label, cases in (("unstable", result.unstable), ("NEW", new)):
        for case, (untraced, traced) in sorted(cases.items()):
            lines.append(f"  {label} {case}: {untraced} untraced, {traced} traced")
    if new:
        lines += [f"  | {line}" for line in result.traced_output.splitlines()[-40:]]
    return counts, "\n".join(lines)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/cpython_suite/run.sh", description=__doc__)
    parser.add_argument("modules", nargs="*", help="such as test_os; by default, the broad list")
    parser.add_argument("--short", action="store_true", help="the selection that CI runs")
    parser.add_argument("--pythons", default="3.11,3.13", help="default: %(default)s")
    arguments = parser.parse_args()
    names = arguments.pythons.split(",")
    arguments.pythons = [with_tests(name) for name in names]
    for name, python in zip(names, arguments.pythons):
        if python is None:
            parser.error(
                f"no Python {name} with its test package was found: pyenv's builds have it, "
                f"and Debian's is in libpython{name}-testsuite"
            )
    for module in arguments.modules:
        if not any(comparison.has_module(python, module) for python in arguments.pythons):
            parser.error(f"there is no module {module} in the test package")
    return arguments


def main():
    arguments = parse_arguments()
    chosen = arguments.modules or (modules.SHORT if arguments.short else None)
    totals = {python.name: collections.Counter() for python in arguments.pythons}
    with ThreadPoolExecutor(1) as busy, ThreadPoolExecutor(4) as waiting:
        jobs = {
            (waiting if module in modules.WAITING else busy).submit(judge, python, module): python
            for module in chosen or modules.BUSY + modules.WAITING
            for python in arguments.pythons
            if comparison.has_module(python, module)
        }
        for job in as_completed(jobs):
            counts, text = job.result()
            totals[jobs[job].name].update(counts)
            print(text, flush=True)
    for name, total in totals.items():
        print(
            f"{name}: {total['modules']} modules, {total['cases']} cases "
            f"({total['skipped']} skipped); differences: {total['known']} known, "
            f"{total['unstable']} unstable, {total['new']} new"
        )
    return int(any(total["new"] or not total["cases"] for total in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
