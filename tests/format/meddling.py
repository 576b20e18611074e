"""Changes a trace at each moment of the viewer's reading it."""

import itertools
import json
import shutil
from pathlib import Path

from support import compile_c, pytrace


def summaries_while(command, original, scratch):
    """For each of the viewer's opens and reads: its rows by name, whether it called the trace
    truncated, and its stderr, when the shell command runs in a copy of the trace just then."""
    source, copy = Path(__file__).with_name("meddle.c"), scratch / "copy"
    library = compile_c(source, scratch / "meddle.so", "-shared", "-fPIC")
    env = {"LD_PRELOAD": library, "MEDDLE_COMMAND": f"{command} && touch meddled"}
    for step in itertools.count(1):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(original, copy)
        flags = ("--format=json", "--jobs=1")
        done = pytrace("summary", *flags, ".", cwd=copy, env={**env, "MEDDLE_AT": step})
        if not (copy / "meddled").exists():
            assert step > 10, "the viewer's reads were not intercepted"
            return
        summary = json.loads(done.stdout)
        yield {row["name"]: row for row in summary["functions"]}, summary["truncated"], done.stderr
