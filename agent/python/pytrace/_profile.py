"""The @profile decorator, which behaves like line_profiler's when LINE_PROFILE is set."""

from __future__ import annotations

import atexit
import io
import os
import sys
import time
from typing import TypeVar

from . import _recorder
from ._codes import codes_in
from ._line_profiler import LineProfiler

_T = TypeVar("_T")


def _is_asked_for() -> bool:
    is_set = os.environ.get("LINE_PROFILE", "").lower() not in ("", "0", "off", "false", "no")
    return is_set or "--line-profile" in sys.argv or "--line_profile" in sys.argv


class GlobalProfiler:
    """Marks a function to be timed line by line in any trace. If enabled, also reports at exit."""

    def __init__(self) -> None:
        self.enabled: bool | None = None
        self.output_prefix = "profile_output"
        self.write_config = {"lprof": True, "text": True, "timestamped_text": True, "stdout": True}
        self.show_config = {"sort": True, "stripzeros": True, "details": False, "summarize": True}
        self._profiler: LineProfiler | None = None
        self._pid = os.getpid()

    def enable(self, output_prefix: str | None = None) -> None:
        """Enables profiling for the functions that are decorated from now on."""
        if self._profiler is None:
            self._profiler = LineProfiler()
            atexit.register(self._show_at_exit)
        self.enabled = True
        self.output_prefix = output_prefix or self.output_prefix

    def disable(self) -> None:
        self.enabled = False

    def __call__(self, func: _T) -> _T:
        if self.enabled is None and _is_asked_for():
            self.enable()
        if self.enabled and self._profiler:
            return self._profiler(func)
        _recorder.mark(codes_in(func))
        return func

    def _show_at_exit(self) -> None:
        # A multiprocessing child must not write the report: it would overwrite its parent's.
        parent_process = getattr(sys.modules.get("multiprocessing"), "parent_process", None)
        if os.getpid() == self._pid and not (parent_process and parent_process()):
            self.show()

    def show(self) -> None:
        """Prints the summary and writes the files that `write_config` asks for."""
        if self._profiler is None:
            return
        stats = self._profiler.get_stats()
        if self.write_config["stdout"]:
            stats.print(sys.stdout, **self.show_config)
        text = io.StringIO()
        stats.print(text, **{**self.show_config, "details": True})
        stamp = time.strftime("%Y-%m-%dT%H%M%S")
        endings = {"text": ".txt", "timestamped_text": f"_{stamp}.txt", "lprof": ".lprof"}
        for kind in filter(self.write_config.get, endings):
            path = self.output_prefix + endings[kind]
            if kind == "lprof":
                stats.to_file(path)
            else:
                with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
                    file.write(text.getvalue())
            print(f"Wrote profile results to {path}")


profile = GlobalProfiler()
