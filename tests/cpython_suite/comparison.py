"""Runs one module of CPython's tests untraced and traced, and finds the cases that differ."""

import collections
import dataclasses
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import support

# Pseudo-cases: what regrtest made of the whole module, and what `pytrace check` made of its trace.
EXIT_STATUS, TRACE = "(exit status)", "(trace)"
RERUNS = 2
TIMEOUT = 1500


@dataclasses.dataclass
class Comparison:
    outcomes: dict  # of the untraced run, by case
    differences: dict  # case: (untraced outcome, traced outcome)
    unstable: dict  # the same, for those that agreed on a rerun
    traced_output: str


def has_tests(python):
    return support.run(python.path, "-c", "import test.test_bool", status=None).returncode == 0


def has_module(python, module):
    """Modules come and go between versions."""
    path = Path(python.include_dir).parents[1] / "lib" / f"python{python.series}" / "test"
    path = path.joinpath(*module.split("."))
    return path.is_dir() or path.with_suffix(".py").exists()


def _read_junit(file):
    outcomes = collections.defaultdict(list)
    for case in ElementTree.parse(file).iter("testcase") if file.exists() else ():
        tags = {child.tag for child in case} & {"skipped", "failure", "error"}
        outcomes[case.get("name")].append(min(tags, default="passed"))
    return {name: ",".join(sorted(each)) for name, each in outcomes.items()}


def _check(trace):
    done = support.pytrace("check", trace, "--run", "all", status=None, timeout=TIMEOUT)
    return (done.stdout + done.stderr)[-400:] if done.returncode else None


def _run(python, module, cases, traced):
    """Gives each case's outcome, and regrtest's output. The trace is deleted once checked."""
    with tempfile.TemporaryDirectory(prefix="suite") as scratch:
        junit, trace = Path(scratch, "junit.xml"), Path(scratch, "trace")
        try:
            done = support.run(
                *(python.path, "-m", "test", "--fail-env-changed", "--junit-xml", junit),
                *(f"--match={case}" for case in cases),
                module,
                cwd=scratch,
                env={**(support.agent_env(trace) if traced else {}), "TMPDIR": scratch},
                status=None,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            return {EXIT_STATUS: "timed out"}, ""
        outcomes = {**_read_junit(junit), EXIT_STATUS: str(done.returncode)}
        damage = _check(trace) if traced else None
        if damage:
            outcomes[TRACE] = damage
        return outcomes, done.stdout + done.stderr


def _compare_once(python, module, cases=()):
    untraced, _ = _run(python, module, cases, traced=False)
    traced, output = _run(python, module, cases, traced=True)
    # A case with a failed subtest is left out of regrtest's JUnit file.
    pairs = {c: (untraced.get(c, "absent"), traced.get(c, "absent")) for c in {*untraced, *traced}}
    differences = {case: pair for case, pair in pairs.items() if pair[0] != pair[1]}
    if len(traced) <= 2 < len(untraced):  # a crash, which leaves no JUnit file
        differences = {c: pair for c, pair in differences.items() if c in (EXIT_STATUS, TRACE)}
    elif differences.keys() - {EXIT_STATUS, TRACE}:
        differences.pop(EXIT_STATUS, None)
    return Comparison(untraced, differences, {}, output)


def compare(python, module, is_known):
    """A difference counts if it shows in every rerun. Known ones are not rerun."""
    result = _compare_once(python, module)
    for _ in range(RERUNS):
        doubted = {case for case in result.differences if not is_known(case) and case != TRACE}
        if not doubted:
            break
        again = _compare_once(python, module, () if EXIT_STATUS in doubted else sorted(doubted))
        for case in doubted - again.differences.keys():
            result.unstable[case] = result.differences.pop(case)
    return result
