"""Traces a small program, and reads the result back through the viewer."""

import collections
import dataclasses
import json
import textwrap
from pathlib import Path

from .processes import agent_env, pytrace, run


@dataclasses.dataclass
class Trace:
    dir: Path
    stdout: str = ""
    stderr: str = ""

    def report(self, command, *flags):
        """Any report, as parsed JSON."""
        return json.loads(pytrace(command, self.dir, "--format", "json", *flags).stdout)

    def summary(self, *flags):
        return self.report("summary", *flags)

    def info(self, *flags):
        return self.report("info", *flags)

    def rows(self, *flags):
        """The summary's rows for app.py, by name. Rows with the same name are "f#1", "f#2"."""
        groups = collections.defaultdict(list)
        for row in sorted(self.summary(*flags)["functions"], key=lambda row: row["line"] or 0):
            if _is_app(row["file"]):
                groups[row["name"]].append(row)
        return {
            name if len(group) == 1 else f"{name}#{number}": row
            for name, group in groups.items()
            for number, row in enumerate(group, 1)
        }

    def events(self, *flags):
        """The events of the Chrome JSON."""
        text = pytrace("convert", self.dir, "-f", "chrome", "-o", "-", *flags).stdout
        return json.loads(text)["traceEvents"]

    def tree(self, *flags):
        """app.py's calls, one per line and indented two spaces per level, thread by thread."""
        threads = collections.defaultdict(list)
        for piece in sorted(_slices(self.events(*flags)), key=lambda s: (s.start, -s.end)):
            if _is_app(piece.event.get("args", {}).get("file")):
                threads[piece.event["pid"], piece.event["tid"]].append(piece)
        lines = []
        for pieces in threads.values():
            open_ends = []
            for piece in pieces:
                while open_ends and open_ends[-1] <= piece.start:
                    open_ends.pop()
                lines.append("  " * len(open_ends) + piece.event["name"] + "\n")
                open_ends.append(piece.end)
        return "".join(lines)


_Slice = collections.namedtuple("_Slice", "start end event")


def _slices(events):
    """The slices in whole nanoseconds, whether written as X or as B and E."""
    slices, stacks = [], collections.defaultdict(list)
    for event in events:
        now = round(event.get("ts", 0) * 1000)
        if event["ph"] == "X":
            slices.append(_Slice(now, now + round(event["dur"] * 1000), event))
        elif event["ph"] == "B":
            stacks[event["pid"], event["tid"]].append(len(slices))
            slices.append(_Slice(now, None, event))
        elif event["ph"] == "E":
            index = stacks[event["pid"], event["tid"]].pop()
            slices[index] = slices[index]._replace(end=now)
    assert not any(stacks.values()), "a slice never ends"
    return slices


def _is_app(file):
    return Path(file or "").name == "app.py"


def trace_source(scratch, python, source, args=(), env=None, flags=(), status=0, stdin=None):
    """Runs `source` as scratch/app.py under the agent, tracing into scratch/trace."""
    app, directory = scratch / "app.py", scratch / "trace"
    app.write_text(textwrap.dedent(source), encoding="utf-8", errors="surrogateescape")
    unset = {name: None for name, value in (env or {}).items() if value is None}
    env = {**agent_env(directory, **(env or {})), **unset}
    done = run(python.path, *flags, app, *args, cwd=scratch, env=env, status=status, stdin=stdin)
    return Trace(scratch / (env["PYTRACE_OUTPUT"] or ""), done.stdout, done.stderr)
