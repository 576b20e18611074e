"""pytrace beside its release and its peers, on pyperformance's benchmarks and on real programs."""

from statistics import median

from . import tools
from .report import MB, Figure, print_table
from .tools import EMPTY, EMPTY_FRAME, PEERS, PYTRACE, RELEASE, TRACE0, UNTRACED, VIZTRACER
from .trials import Trials

OVER_EMPTY_HOOK = {"3.11": 1.15, "3.13": 1.10}
ADDED_OVER_RELEASE = {"3.13": 0.67, "3.11": 0.8, "3.14t": 0.8, "3.15": 0.8}
ADDED_OVER_TRACE0 = {"3.13": 0.6}
BYTES_AN_EVENT = {"suite": 0.5, "programs": 0.9}
REAL = ("sqlglot", "pytest", "web")
# A real program works this many times as long as a benchmark: a second, by default.
REAL_LENGTH = 10


def _events(trials, tool, name):
    """Those in the tool's trace. trace0 gives no count, so pytrace's stands in for it."""
    if tool is VIZTRACER:
        return trials.best(tool, name, "kept_events")
    return trials.best(tool if tool.is_pytrace else PYTRACE, name, "events")


def _size(trials, tool, name):
    return trials.best(tool, name, "bytes") / max(_events(trials, tool, name), 1)


def _lost(trials, tool, names):
    if tool.is_pytrace:
        return f"{sum(trials.best(tool, name, 'lost_events') for name in names):,}"
    if tool is not VIZTRACER:
        return "not counted" if tool is TRACE0 else ""
    full = [name for name in names if trials.best(tool, name, "overflowed")]
    lost = sum(max(0, _events(trials, PYTRACE, n) - _events(trials, tool, n)) for n in full)
    return f"about {lost:,}" if full else "0"


def _print_costs(trials, title, names):
    def with_spread(tool, key):
        [figure] = trials.ratio(tool, UNTRACED, key=key, names=names)
        spread = f" ({min(figure.samples):.2f}–{max(figure.samples):.2f})"
        return f"{figure.value:.2f}{spread if len(figure.samples) > 1 else ''}"

    rows = []
    for tool in trials.tools:
        if ran := [name for name in names if name in trials.ran(tool)]:
            has_events = tool.is_pytrace or tool in (TRACE0, VIZTRACER)
            rows.append(
                [
                    tool.name,
                    *(with_spread(tool, key) for key in ("seconds", "wall", "cpu")),
                    f"{median(trials.best(tool, name, 'peak') for name in ran) / MB:.1f}",
                    f"{median(_size(trials, tool, n) for n in ran):.2f}" if has_events else "",
                    _lost(trials, tool, ran),
                ]
            )
    wall = median(trials.best(UNTRACED, name, "wall") for name in names)
    print_table(
        f"Python {trials.python.name}: {title} (untraced, {wall * 1e3:.0f} ms)",
        ["", "work, ×", "wall, ×", "CPU, ×", "peak, MB", "B/event", "events lost"],
        rows,
    )


def _against_peers(trials, title, names):
    _print_costs(trials, title, names)
    for peer in (peer for peer in PEERS if peer in trials.tools):
        for key, what in (("cpu", "CPU"), ("wall", "wall")):
            yield from trials.ratio(
                PYTRACE, peer, f"{title}, {what}", key=key, names=names, below=1
            )


def _added_time(trials, tool):
    """The tool's added time over the release's and over trace0's. Only pytrace has targets."""
    what = f"added time, median of {len(trials.programs)}"
    for peer, targets in ((RELEASE, ADDED_OVER_RELEASE), (TRACE0, ADDED_OVER_TRACE0)):
        target = targets.get(trials.python.series) if tool is PYTRACE else None
        yield from trials.added(tool, peer, what, at_most=target)
        yield from trials.added_of_medians(tool, peer, at_most=target)


def _each_against_trace0(trials):
    target = 1 if trials.python.series in ADDED_OVER_TRACE0 else None
    for name in trials.programs:
        yield from trials.ratio(
            PYTRACE, TRACE0, f"{name}, wall", key="wall", names=[name], below=target
        )


def _sizes(trials, tool):
    names, label = trials.ran(tool), f"{trials.python.name}: {tool.name}"
    target = BYTES_AN_EVENT["suite"] if tool is PYTRACE else None
    size = median(_size(trials, tool, name) for name in names)
    yield Figure(f"{label}, median size", size, "B/event", at_most=target)
    total, events = (sum(trials.best(tool, n, key) for n in names) for key in ("bytes", "events"))
    yield Figure(f"{label}, size of all traces", total / max(events, 1), "B/event")


def suite(options, python):
    trials = Trials(options, python, options.tools, options.benchmarks or tools.LOOPS)
    trials.print_ratios("the work's time")
    for tool in (tool for tool in trials.tools if tool.is_pytrace):
        if tool.is_under_test:
            yield from _added_time(trials, tool)
            target = OVER_EMPTY_HOOK.get(python.series) if tool is PYTRACE else None
            yield from trials.ratio(tool, EMPTY, "median work", at_most=target)
            yield from trials.ratio(tool, EMPTY_FRAME, "median work")
        yield from _sizes(trials, tool)
    yield from _against_peers(trials, f"median of {len(trials.programs)}", trials.programs)
    yield from _each_against_trace0(trials)


def programs(options, python):
    names = [*REAL, "two_threads"] if python.free_threaded else REAL
    trials = Trials(options, python, options.tools, names, lasting=REAL_LENGTH * options.seconds)
    for name in names:
        yield from trials.added(PYTRACE, RELEASE, f"{name}, added time", names=[name])
        yield from _against_peers(trials, name, [name])
        size, target = _size(trials, PYTRACE, name), BYTES_AN_EVENT["programs"]
        yield Figure(f"{python.name}: {name}, size", size, "B/event", at_most=target)


def parallel(options, python):
    """The CPU time that an event adds, with two threads at once over that with one."""
    trials = Trials(options, python, [UNTRACED, PYTRACE], ["one_thread", "two_threads"])
    costs = []
    for name in trials.programs:
        events = trials.best(PYTRACE, name, "events")
        costs += trials.figure(
            f"CPU time added, {name}",
            "ns/event",
            lambda traced, untraced, events=events: (traced - untraced) / events * 1e9,
            (PYTRACE, UNTRACED),
            key="work_cpu",
            names=[name],
        )
    yield from costs
    one, two = costs
    ratios = [b / a for a, b in zip(one.samples, two.samples)]
    label = f"{python.name}: an event's cost, two threads over one"
    yield Figure(label, two.value / one.value, "×", ratios, at_most=1.15)
