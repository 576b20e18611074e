"""`%load_ext pytrace` and `%%pytrace`."""

from __future__ import annotations

import argparse
import ast
import shlex
import threading
import traceback
from typing import Any, NoReturn

from . import _control, _program, _recorder
from ._codes import name_of
from ._errors import Error, UsageError
from ._region import Region

_SHOWN = ("top", "sort", "by", "include", "exclude")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage()}")


_parser = _Parser("%%pytrace", add_help=False)
_parser.add_argument("-o", "--output", metavar="DIR", help="the trace directory")
_parser.add_argument("-e", "--events", metavar="LIST", help="what to record, such as c,memory")
_parser.add_argument("-l", "--lines", metavar="PATTERNS", help="functions to time line by line")
_parser.add_argument(
    "--throttle", action="store_true", default=None, help="mute hot, tiny functions"
)
_parser.add_argument("-v", "--variable", metavar="NAME", help="keep the Trace under this name")
for _name in _SHOWN:
    _parser.add_argument(f"--{_name}", help="as for `pytrace summary`")


def _compile(shell: Any, cell: str) -> list[Any]:
    """Compiles the cell's statements and, separately, a last expression that gives its value."""
    source = shell.transform_cell(cell)
    # This makes the source known to tracebacks, and to line timing.
    name = shell.compile.cache(source, shell.execution_count)
    body = shell.transform_ast(shell.compile.ast_parse(source, name)).body
    last = body.pop().value if body and isinstance(body[-1], ast.Expr) else None
    codes = [shell.compile(ast.Module(body, []), name, "exec")] if body else []
    return codes + ([shell.compile(ast.Expression(last), name, "eval")] if last else [])


def _is_the_kernels(thread: threading.Thread) -> bool:
    # ipykernel sets this attribute on its own threads, to hide them from debuggers.
    is_marked = getattr(thread, "is_pydev_daemon_thread", False)
    is_its_kind = type(thread).__module__.startswith(("IPython.", "ipykernel."))
    return (is_marked or is_its_kind) and thread is not threading.current_thread()


def _summary(region: Region, options: argparse.Namespace) -> str:
    """The cell's summary, without the kernel's threads and the functions that call the cell."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    callers = {f"{f.f_globals.get('__name__')}.{name_of(f.f_code)}" for f in frames}
    hidden = {thread.native_id for thread in filter(_is_the_kernels, threading.enumerate())}
    tids = {t["tid"] for process in region.info()["processes"] for t in process["threads"]}
    shown = {name: getattr(options, name) for name in _SHOWN}
    shown["exclude"] = [*callers - {"__main__.<module>"}, *filter(None, [options.exclude])]
    return region.text("summary", thread=tids - hidden or None, **shown)


def _show(region: Region, options: argparse.Namespace) -> None:
    print(_summary(region, options), end="")
    if options.lines:
        print("\n" + region.text("lines"), end="")
    if "memory" in (options.events or "").split(","):
        print("\n" + region.text("memory"), end="")
    selection = region.window() if region.has_company else {"run": region.run}
    print(
        "\nThe timeline:", shlex.join(["pytrace", "view", region.path, *_program.flags(selection)])
    )


def _run(shell: Any, line: str, cell: str) -> object:
    try:
        options = _parser.parse_args(shlex.split(line))
    except ValueError as error:
        raise UsageError(str(error)) from None
    codes, value = _compile(shell, cell), None
    settings = {name: getattr(options, name) for name in ("events", "lines", "throttle")}
    names = shell.user_global_ns, shell.user_ns
    region = _control.begin(options.output, settings)
    try:
        for code in codes:
            value = eval(code, *names)
    finally:
        _recorder.end(region)
        if options.variable:
            shell.user_ns[options.variable] = region
        _show(region, options)
    return value


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext pytrace`."""

    def pytrace(line: str, cell: str) -> object:
        try:
            return _run(shell, line, cell)
        except Error as error:
            # IPython shows its own UsageError as one line, without a traceback.
            raise __import__("IPython").core.error.UsageError(str(error)) from None

    pytrace.__doc__ = "Traces the cell, and shows its summary.\n\n" + _parser.format_help()
    shell.register_magic_function(pytrace, "cell")
