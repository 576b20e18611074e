"""Finds the code objects of the functions, classes and other callables to time line by line."""

from __future__ import annotations

import functools
import inspect
from types import CodeType
from typing import Any


def functions_in(thing: Any) -> list[Any]:
    """The Python functions behind a function, method, property, partial or callable object."""
    if isinstance(thing, property):
        return [f for part in (thing.fget, thing.fset, thing.fdel) for f in functions_in(part)]
    if isinstance(thing, (functools.partial, functools.partialmethod, functools.cached_property)):
        return functions_in(thing.func)
    if isinstance(thing, (classmethod, staticmethod)) or inspect.ismethod(thing):
        return functions_in(thing.__func__)
    if isinstance(thing, type):
        members = [member for member in vars(thing).values() if not isinstance(member, type)]
        return [f for member in members for f in functions_in(member)]
    if inspect.isfunction(thing):
        # The wrappers of spans and profilers have no lines worth timing.
        is_ours = thing.__globals__.get("__package__") == __package__
        return functions_in(getattr(thing, "__wrapped__", None)) if is_ours else [thing]
    call = vars(type(thing)).get("__call__")
    if inspect.isfunction(call):
        return functions_in(call)
    return functions_in(thing.__wrapped__) if call and hasattr(thing, "__wrapped__") else []


def codes_in(thing: object) -> list[CodeType]:
    return [function.__code__ for function in functions_in(thing)]


def name_of(code: CodeType) -> str:
    """The code's qualified name, or its plain name before Python 3.11."""
    return getattr(code, "co_qualname", code.co_name)
