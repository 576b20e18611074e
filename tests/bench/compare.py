"""pytrace beside its peers, on pyperformance's benchmarks and on real programs."""

from statistics import median

from . import tools
from .report import MB, Figure, print_table
from .tools import EMPTY, PEERS, PYTRACE, TRACE0, UNTRACED, VIZTRACER
from .trials import Trials

OVER_EMPTY_HOOK = {"3.11": 1.15, "3.13": 1.10}
REAL = ("sqlglot", "pytest", "web")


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


def suite(options, python):
    trials = Trials(options, python, options.tools, options.benchmarks or tools.LOOPS)
    names = trials.programs
    trials.print_ratios("the work's time")
    for tool in (tool for tool in trials.tools if tool.is_pytrace):
        if EMPTY in trials.tools:
            target = OVER_EMPTY_HOOK.get(python.series) if tool is PYTRACE else None
            yield from trials.ratio(tool, EMPTY, "median work", at_most=target)
        label, target = f"{python.name}: {tool.name}", 0.7 if tool is PYTRACE else None
        size = median(_size(trials, tool, name) for name in names)
        yield Figure(f"{label}, median size", size, "B/event", at_most=target)
        total, events = (sum(trials.best(tool, n, k) for n in names) for k in ("bytes", "events"))
        yield Figure(f"{label}, size of all traces", total / max(events, 1), "B/event")
    yield from _against_peers(trials, f"median of {len(names)}", names)


def programs(options, python):
    names = [*REAL, "two_threads"] if python.free_threaded else REAL
    trials = Trials(options, python, options.tools, names)
    for name in names:
        yield from _against_peers(trials, name, [name])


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
