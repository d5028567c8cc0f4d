"""A method for each primitive that the library has. _primitives.pyi gives their signatures."""

from collections.abc import Callable
from typing import Any

from . import _core


def _method(primitive: str) -> Callable[..., object]:
    def method(self: Any, *positional: object, **keywords: object) -> object:
        return self._call(primitive, list(positional), keywords)

    method.__name__ = method.__qualname__ = primitive
    method.__doc__ = f"TVM's `{primitive}`, with the same arguments."
    return method


Primitives = type("Primitives", (), {name: _method(name) for name in _core.Schedule.primitives()})
