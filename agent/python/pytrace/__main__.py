"""`python -m pytrace [OPTIONS] app.py` is `pytrace run [OPTIONS] -- python app.py`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from . import _program
from ._errors import Error

USAGE = """\
usage: python -m pytrace [OPTIONS] SCRIPT [ARGUMENT...]
       python -m pytrace [OPTIONS] -m MODULE [ARGUMENT...]
       python -m pytrace [OPTIONS] -c CODE [ARGUMENT...]
       python -m pytrace COMMAND ...

Traces a program with this interpreter, or runs a command of the pytrace program, such as summary.
`python -m pytrace run --help` lists the options."""

# These options of `pytrace run` take no separate value. All others do, unless it is attached.
BARE_OPTIONS = ("--quiet", "--throttle", "--print-library")


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """Splits a command line into pytrace's options and the interpreter's arguments."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        word = words[at]
        if word == "--":
            return words[:at], words[at + 1 :]
        if word == "-" or word[:2] in ("-m", "-c"):
            break
        has_value = "=" in word if word.startswith("--") else len(word) > 2
        at += 1 if has_value or word in BARE_OPTIONS else 2
    return words[:at], words[at:]


def command_line(words: list[str]) -> list[str]:
    """Translates the arguments of `python -m pytrace` into those of the pytrace program."""
    if words and (words[0] == "--version" or (words[0].isalpha() and not is_script(words[0]))):
        return words
    options, program = split(words)
    if "-h" in options or "--help" in options:
        print(USAGE)
        sys.exit(0)
    if not program and "--print-library" not in options:
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    # This private function is also how multiprocessing passes the interpreter's flags on.
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    if getattr(sys.stdout, "write_through", False):
        flags.append("-u")
    return ["run", *options, "--", sys.executable, *flags, *program]


def is_script(path: str) -> bool:
    return os.path.isfile(path) or os.path.isfile(os.path.join(path, "__main__.py"))


def main() -> None:
    arguments = command_line(sys.argv[1:])
    # Python ignores these signals, and a signal that is ignored stays ignored after exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        program = _program.path()
        os.execv(program, [program, *arguments])
    except (Error, OSError) as error:
        sys.exit(f"pytrace: {error}")


if __name__ == "__main__":
    main()
