"""The part of a recording between two moments."""

from __future__ import annotations

import os
import time
from types import CodeType

from ._reading import Trace


def _iso(unix_ns: int) -> str:
    seconds, fraction = divmod(unix_ns, 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{fraction:09d}Z"


class Region(Trace):
    """A Trace that is limited to the time from `from_ns` to `to_ns`.

    The constructor calls no Python function outside this package, since that would be recorded.
    """

    # This warning is suppressed: the program paused itself, or the pause was outside the region.
    _expected = (": recording was paused for some or all of the time",)

    def __init__(self, directory: str, run: str, scratch: object, has_company: bool) -> None:
        self.paths = [directory]
        self._selection = {"run": run}
        self.run = run
        # This reference keeps the temporary directory for as long as the region can be read.
        self.scratch = scratch
        # Whether the run began before the region, so that it may hold unrelated processes.
        self.has_company = has_company
        self.pid = os.getpid()
        self.from_ns = 0
        self.to_ns: int | None = None
        self.codes: list[CodeType] = []
        self.resumed = self.is_marked = False

    def _family(self) -> list[int]:
        """This process, and the descendants that it started since the region began."""
        info = self.info()
        began = self.from_ns - info["start_unix_ns"]
        pids = {self.pid}
        for process in sorted(info["processes"], key=lambda process: process["start_ns"]):
            if process["ppid"] in pids and process["start_ns"] >= began:
                pids.add(process["pid"])
        return sorted(pids)

    def window(self) -> dict[str, object]:
        return {"run": self.run, "from_": _iso(self.from_ns), "to": self.to_ns and _iso(self.to_ns)}

    def own(self) -> Trace:
        """The region in this process only, without its children."""
        trace = Trace(self.paths, **self.window(), pid=self.pid)
        trace._expected = self._expected
        return trace

    def _report(self, command: str, options: dict[str, object]) -> bytes:
        # Leave out the blocks from before the region, such as those that starting it allocated.
        defaults = {"only_new": True} if command == "memory" else {}
        return super()._report(command, {**defaults, **options})

    def _selected(self) -> dict[str, object]:
        return {**self.window(), "pid": self._family() if self.has_company else None}
