"""Runs programs that import the `pytrace` package, using this checkout and the build under test."""

import os
import textwrap

import support

ENV = {
    "PYTHONPATH": support.ROOT / "agent" / "python",
    "PATH": f"{support.BUILD / 'viewer'}{os.pathsep}{os.environ['PATH']}",
}

# A program imports these helpers as `checks`, to check its own results.
HELPERS = """
import contextlib, re, warnings

def calls(trace, **options):
    rows = trace.summary(**options)
    own = (r for r in rows if r["kind"] == "span" or (r["file"] or "").endswith("app.py"))
    return {row["name"]: row["calls"] for row in own if row["calls"] and row["name"][0] != "<"}

def hits(profiler):
    timings = profiler.get_stats().timings.items()
    return {key[2]: {line - key[1]: n for line, n, _ in lines} for key, lines in timings}

def same(got, expected):
    assert got == expected, f"{got!r} is not {expected!r}"

@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no {kind.__name__}")

@contextlib.contextmanager
def warns(pattern):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert [w.filename[-6:] for w in caught if re.search(pattern, str(w.message))] == ["app.py"], [
        str(w) for w in caught
    ]
"""


def run_app(python, scratch, source, *args, preload=None, env=None, quiet=True, status=0):
    """Runs `source` as scratch/app.py. If `preload` is a dictionary of settings, the agent is
    preloaded with them and writes to scratch/trace. With `quiet`, any output on stderr fails."""
    (scratch / "checks.py").write_text(HELPERS)
    (scratch / "app.py").write_text(textwrap.dedent(source))
    (scratch / "tmp").mkdir(exist_ok=True)
    agent = {} if preload is None else support.agent_env(scratch / "trace", **preload)
    env = {**agent, **ENV, "TMPDIR": scratch / "tmp", **(env or {})}
    done = support.run(python.path, scratch / "app.py", *args, cwd=scratch, env=env, status=status)
    assert not (quiet and done.stderr), done.stderr
    return support.Trace(scratch / "trace", done.stdout, done.stderr)


def tree(trace, *names):
    """The call paths through these functions and spans, with their calls and resumes."""
    nodes = trace.report("tree", "--threshold", "0", "--include", ",".join(names))["nodes"]
    paths = {None: ""}
    for node in nodes:
        paths[node["id"]] = f"{paths[node['parent']]}/{node['name']}".lstrip("/")
    return {paths[node["id"]]: (node["calls"], node["resumes"]) for node in nodes}


def marks(trace, *phases):
    """(name, arguments) of the timeline's spans, instants or counters, in order of time."""
    events = (e for e in trace.events() if e["ph"] in phases)
    events = (e for e in events if e.get("cat", "span") in ("span", "instant"))
    return [
        (e["name"], {k: v for k, v in e.get("args", {}).items() if (k, v) != ("module", "")})
        for e in sorted(events, key=lambda e: e["ts"])
    ]
