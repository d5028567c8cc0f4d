"""Programs, from whatever form a caller has them in."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias, cast

from . import _core

Dialect: TypeAlias = Literal["current", "0.20"]
TextOrPath: TypeAlias = str | os.PathLike[str]


class Scriptable(Protocol):
    """A Program, or TVM's IRModule or PrimFunc."""

    def script(self) -> str: ...


class Scheduled(Protocol):
    """Our Schedule, or TVM's."""

    @property
    def mod(self) -> Scriptable: ...


ProgramLike: TypeAlias = TextOrPath | Scriptable | Scheduled


def is_older(dialect: Dialect) -> bool:
    if dialect not in ("current", "0.20"):
        raise _core.InputError(f"the dialect must be 'current' or '0.20', but is {dialect!r}")
    return dialect == "0.20"


def text_source(text: str, name: str) -> _core.Source:
    return _core.Source.of_text(text.encode(errors="surrogateescape"), name)


def source_of(value: TextOrPath, name: str) -> _core.Source:
    """A string is a path or `FILE:PART`, unless it has several lines or is a call and no file."""
    if isinstance(value, str):
        is_file = os.path.exists(value) or os.path.isfile(value.partition(":")[0])
        if "\n" in value or (value.rstrip().endswith((")", "]", "}")) and not is_file):
            return text_source(value, name)
    return _core.Source.of_file(os.fsencode(value))


def read(value: ProgramLike, name: str) -> _core.Module | _core.Source:
    """Text is left as it is, since how BEFORE is read may depend on AFTER."""
    held = getattr(value, "mod", value)
    if isinstance(held, Program):
        return held._module
    if isinstance(held, str | os.PathLike):
        return source_of(held, name)
    if hasattr(held, "script"):
        text = held.script()
        # TVM leaves constants out unless it is asked for them.
        return text_source(cast(Any, held).script(show_meta=True) if "metadata[" in text else text, name)
    raise TypeError(
        f"{name} must be text, a path, or a module, function or schedule, but is {type(value).__name__}"
    )


def module_of(value: ProgramLike, name: str) -> _core.Module:
    found = read(value, name)
    return found if isinstance(found, _core.Module) else _core.Module.read(found)


class Program:
    """An immutable module of functions, from TVMScript, a graph, a path or an object of TVM's."""

    def __init__(self, source: ProgramLike | _core.Module) -> None:
        self._module = source if isinstance(source, _core.Module) else module_of(source, "program")

    @property
    def names(self) -> list[str]:
        return self._module.names()

    def __getitem__(self, name: str) -> Program:
        return Program(self._module.only(name))

    def script(self, dialect: Dialect = "current") -> str:
        return self._module.script(is_older(dialect))

    def show(self) -> None:
        print(self.script(), end="")

    def with_attr(self, key: str | Mapping[str, str], value: str | None = None) -> Program:
        """As in TVM, for the one attribute that names a function: `global_symbol`."""
        attributes = {key: value} if isinstance(key, str) else dict(key)
        name = attributes.pop("global_symbol", None)
        if name is None or attributes:
            raise _core.InputError("with_attr takes `global_symbol` alone")
        return Program(self._module.renamed(name))

    def __reduce__(self) -> tuple[type[Program], tuple[str]]:
        return Program, (self.script(),)

    def __repr__(self) -> str:
        return self.script()
