"""Changes a trace while the viewer reads it, at every possible moment in turn."""

import itertools
import json
import shutil
from pathlib import Path

from support import compile_c, pytrace


def summaries_while(command, original, scratch):
    """Summarizes a copy of the trace once for each open or read that the viewer makes, running
    the shell command just before that one. Yields the rows by name, `truncated` and stderr."""
    source, copy = Path(__file__).with_name("run_at_nth_read.c"), scratch / "copy"
    library = compile_c(source, scratch / "run_at_nth_read.so", "-shared", "-fPIC")
    env = {"LD_PRELOAD": library, "CHANGE_COMMAND": f"{command} && touch changed"}
    for step in itertools.count(1):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(original, copy)
        flags = ("--format=json", "--jobs=1")
        done = pytrace("summary", *flags, ".", cwd=copy, env={**env, "CHANGE_AT": step})
        if not (copy / "changed").exists():
            assert step > 10, "the viewer's reads were not intercepted"
            return
        summary = json.loads(done.stdout)
        yield {row["name"]: row for row in summary["functions"]}, summary["truncated"], done.stderr
