"""Versions of span(), instant() and counter() that do nothing, for when the agent can't load."""


class Span:
    def __enter__(self) -> "Span":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __call__(self, function: object) -> object:
        return function


_SPAN = Span()


def span(name: object = None, /, **args: object) -> object:
    return _SPAN if name is None or isinstance(name, str) else name


def instant(name: object = None, /, **args: object) -> None:
    pass


def counter(name: str, value: float, unit: object = None) -> None:
    pass


def recording() -> bool:
    return False
