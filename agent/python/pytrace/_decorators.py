"""span() as a decorator.

A generator function's wrapper is a generator function, a coroutine function's is a coroutine
function, and so on, so that `inspect` and frameworks treat the two alike.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types

from ._agent import span as make_span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Callable, Generator
    from typing import Any, Protocol

    Function = Callable[..., Any]

    class Span(Protocol):
        """A span or a LineProfiler: entered when a function runs, and exited when it stops."""

        def __enter__(self) -> object: ...
        def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...
        def _begin(self, call: object, resumes: bool, /) -> None: ...
        def _suspend(self, call: object, /) -> None: ...


@types.coroutine
def _drive(
    span: Span, steps: Any, resumes: bool = False, generator: object = None
) -> Generator[Any, Any, Any]:
    """Like `yield from steps`, but the span is suspended whenever `steps` is.

    If `steps` is one step of an asynchronous `generator`, its end only suspends the span.
    """
    call = steps if generator is None else generator
    step, value = steps.send, None
    while True:
        span._begin(call, resumes)
        is_suspended = False
        try:
            # The item is popped from this list as it is yielded, so that the suspended frame
            # holds no reference to it.
            items = [step(value)]
            is_suspended = True
        except StopIteration as stop:
            is_suspended = generator is not None
            return stop.value
        finally:
            if is_suspended:
                span._suspend(call)
            else:
                span.__exit__(None, None, None)
            value = None
        resumes = True
        try:
            step, value = steps.send, (yield items.pop())
        except BaseException as error:
            step, value = steps.throw, error


def _wrap_function(span: Span, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with span:
            return function(*args, **kwargs)

    return wrapper


def _wrap_generator(span: Span, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _drive(span, function(*args, **kwargs)))

    code = getattr(function, "__code__", None)
    is_awaitable = code and code.co_flags & inspect.CO_ITERABLE_COROUTINE
    return types.coroutine(wrapper) if is_awaitable else wrapper


def _wrap_coroutine(span: Span, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await _drive(span, function(*args, **kwargs).__await__())

    return wrapper


def _first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Starts an async generator without registering it with the event loop.

    At shutdown the loop would otherwise close it while its wrapper is closing it too.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _wrap_async_generator(span: Span, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        step, resumes = _first_step(generator), False
        while True:
            try:
                items = [await _drive(span, step, resumes, generator)]
            except StopAsyncIteration:
                return
            resumes = True
            try:
                step = generator.asend((yield items.pop()))
            except BaseException as error:
                step = generator.athrow(error)

    return wrapper


def decorate(span: Span, function: Any) -> Any:
    if isinstance(function, (classmethod, staticmethod)):
        return type(function)(decorate(span, function.__func__))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"a span decorates a function, not {function!r}")
    if inspect.isasyncgenfunction(function):
        wrap = _wrap_async_generator
    elif inspect.iscoroutinefunction(function):
        wrap = _wrap_coroutine
    elif inspect.isgeneratorfunction(function):
        wrap = _wrap_generator
    else:
        wrap = _wrap_function
    return functools.wraps(function)(wrap(span, function))


def decorate_bare(function: Any) -> Any:
    """Implements a bare `@span`, which names the span after the function."""
    named = getattr(function, "__func__", function)
    return decorate(make_span(getattr(named, "__qualname__", None) or repr(named)), function)
