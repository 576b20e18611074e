"""Adds extended events to synthetic threads, and asks real Perfetto what a timeline shows."""

import struct

import pytest

from support import perfetto, pytrace
from support.synthetic import text_words

both_formats = pytest.mark.parametrize("suffix", [".json", ".pftrace"])

ARGUMENT, INSTANT, COUNTER, FLOW_START, FLOW_END, ALLOCATE, FREE = range(3, 10)
TASK_CREATED, TASK_RUNS, TASK_ENDED, TASK_NAME = range(10, 14)

ARROWS = """select a.name, b.name from flow join slice a on a.id = slice_out
            join slice b on b.id = slice_in order by b.ts, b.name"""
# Each slice's arguments. The keys lose their prefix, which differs between the two formats.
ARGUMENTS = """select s.name, substr(key, instr(key, '.') + 1),
                      coalesce(int_value, real_value, string_value)
               from slice s join args using (arg_set_id)
               where key glob 'args.*' or key glob 'debug.*'"""
# Chrome JSON shows a task as a thread.
TRACK_NAME = """coalesce((select t.name from thread_track k join thread t using (utid)
                          where k.id = track_id and k.name is null),
                         (select name from track k where k.id = track_id))"""


def label(image, name, unit="", per_thread=False):
    return image.symbol(name, module=unit, file="", line=int(per_thread), kind="label")


def valued(thread, time, event_type, key, value):
    """Adds an argument or a counter's sample to a synthetic thread."""
    if isinstance(value, float):
        return thread.extended(
            time, event_type, [key, *struct.unpack("Q", struct.pack("d", value))], 1
        )
    if isinstance(value, int):
        return thread.extended(time, event_type, [key, value])
    return thread.extended(time, event_type, [key, *text_words(value)], 2)


def name_task(thread, time, task, name):
    return thread.extended(time, TASK_NAME, [task, *text_words(name)])


class Timeline:
    def __init__(self, directory, suffix, *flags):
        self.path = directory / f"out{suffix}"
        self.stderr = pytrace("convert", directory, "-o", self.path, *flags).stderr

    def ask(self, *sql):
        """The rows of each SQL statement. Fails if Perfetto finds an error in the file."""
        faults = "select name from stats where severity in ('error', 'data_loss') and value > 0"
        errors, *answers = perfetto.query(self.path, faults, *sql)
        assert errors == []
        return answers if len(sql) > 1 else answers[0]


def arguments_by_slice(rows):
    """Groups the rows of ARGUMENTS by slice, without the keys `file`, `line` and `module`."""
    found = {}
    for name, key, value in rows:
        if key not in ("file", "line", "module"):
            found.setdefault(name, {})[key] = value
    return found
