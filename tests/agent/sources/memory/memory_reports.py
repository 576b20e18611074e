"""Reads the memory report and the event log."""

import csv
import io
from pathlib import Path

from support import pytrace

MEMORY = {"events": "memory"}
NUMBERS = ("time", "value2", "lineno", "from_line", "pid", "tid")


def uses(result, *flags, file="app.py"):
    """The rows of one file's functions, by name. Other callees are charged to them."""
    rows = result.report("memory", "--include", file, *flags)["functions"]
    return {row["name"]: row for row in rows if Path(row["file"] or "").name == file}


def log(directory, *flags):
    text = pytrace("events", directory, "--format=csv", *flags).stdout
    return [
        {key: int(value) if key in NUMBERS else value for key, value in row.items()}
        for row in csv.DictReader(io.StringIO(text, newline=""))
    ]


def large_blocks(events, least=10**6):
    return [(e["event"], e["value2"], e["name"]) for e in events if abs(e["value2"]) >= least]
