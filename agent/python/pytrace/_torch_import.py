"""Runs _torch_compile.py once the program has imported torch.compile's front end, Dynamo."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

DYNAMO = "torch._dynamo"


def _register_marks() -> None:
    try:
        from . import _torch_compile

        _torch_compile.register_marks()
    except Exception:
        # This version of torch lacks what we need. It will report each mark as a graph break.
        return


class _DynamoLoader:
    """Stands in for Dynamo's own loader until the module is executed."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _register_marks()


class _DynamoFinder:
    """An entry of sys.meta_path that wraps Dynamo's loader, and ignores every other module."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != DYNAMO or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _DynamoLoader(spec)  # type: ignore[assignment]
                return spec
        return None


def watch() -> None:
    if DYNAMO in sys.modules:
        _register_marks()
    else:
        sys.meta_path.insert(0, _DynamoFinder())
