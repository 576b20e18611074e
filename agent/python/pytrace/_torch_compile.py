"""Tells torch.compile to leave the marks out of the code that it compiles.

The marks are C functions, which it can't trace, so each one would cause a graph break.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import _absent, _agent, _decorators


# These take *names, because older versions of Dynamo refuse a keyword argument that has the same
# name as a positional-only parameter.
def _span(*names: object, **args: object) -> object:
    if names and not isinstance(names[0], str):
        return names[0]  # a bare @span
    # Unlike a context manager of ours, this one lets Dynamo resume after a graph break within it.
    return contextlib.nullcontext()


def _instant(*names: object, **args: object) -> None:
    pass


def _drive(span: object, steps: object, resumes: bool = False) -> object:
    return steps


def register_marks() -> None:
    dynamo: Any = sys.modules["torch._dynamo"]
    for mark, stand_in in (
        (_agent.span, _span),
        (_agent.instant, _instant),
        (_agent.counter, _absent.counter),
        (_agent.recording, _absent.recording),
        (_decorators._drive, _drive),
    ):
        if mark is not stand_in:
            dynamo.substitute_in_graph(mark, skip_signature_check=True)(stand_in)

    def trace_span_object(builder: Any, span: object) -> object:
        builder.install_guards(dynamo.guards.GuardBuilder.TYPE_MATCH)
        return dynamo.variables.ctx_manager.NullContextVariable(source=builder.source)

    # Dynamo has no public way to handle a Span that was created outside the compiled code, such as
    # a decorator's.
    dynamo.variables.builder.VariableBuilder._type_dispatch()[_agent.Span] = trace_span_object

    # All decorated functions share one wrapper's code, which would soon reach the limit on
    # recompilations. So an outermost wrapper runs uncompiled, and only its callee is compiled.
    dynamo.eval_frame.skip_code(_decorators._wrap_function(_agent.span(""), len).__code__)
