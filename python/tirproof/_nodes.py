"""What `Schedule.get` gives. The names are TVM's, so that one scheduler can read both kinds of schedule."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, TypeAlias

from ._core import Expr


class IntImm(int):
    """An `int` that also has TVM's `.value`."""

    @property
    def value(self) -> int:
        return int(self)


Index: TypeAlias = IntImm | Expr


class ForKind(IntEnum):
    SERIAL = 0
    PARALLEL = 1
    VECTORIZED = 2
    UNROLLED = 3
    THREAD_BINDING = 4


@dataclass(frozen=True)
class Range:
    min: Index
    extent: Index


@dataclass(frozen=True)
class For:
    loop_var: Expr
    min: Index
    extent: Index
    kind: ForKind
    thread_tag: str | None
    annotations: dict[str, object]


@dataclass(frozen=True)
class IterVar:
    DataPar: ClassVar[int] = 0
    CommReduce: ClassVar[int] = 2
    Ordered: ClassVar[int] = 3
    Opaque: ClassVar[int] = 4

    var: Expr
    dom: Range
    iter_type: int


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple[Index, ...]
    dtype: str
    _scope: str

    def scope(self) -> str:
        return self._scope


@dataclass(frozen=True)
class BufferRegion:
    buffer: Buffer
    region: tuple[Range, ...]

    @property
    def source(self) -> Buffer:
        """Current TVM's name for what 0.20 calls `buffer`."""
        return self.buffer


@dataclass(frozen=True)
class SBlock:
    name_hint: str
    iter_vars: tuple[IterVar, ...]
    reads: tuple[BufferRegion, ...]
    writes: tuple[BufferRegion, ...]
    has_init: bool
    annotations: dict[str, object]


def index_of(expr: Expr) -> Index:
    return expr if expr.value is None else IntImm(expr.value)


def _range(bounds: tuple[Expr, Expr]) -> Range:
    return Range(index_of(bounds[0]), index_of(bounds[1]))


def _regions(regions: list[Any]) -> tuple[BufferRegion, ...]:
    return tuple(
        BufferRegion(Buffer(name, tuple(map(index_of, shape)), dtype, scope), tuple(map(_range, ranges)))
        for name, shape, dtype, scope, ranges in regions
    )


def loop_from(parts: tuple[Any, ...]) -> For:
    var, start, extent, kind, thread, annotations = parts
    return For(var, index_of(start), index_of(extent), ForKind(kind), thread or None, annotations)


def block_from(parts: tuple[Any, ...]) -> SBlock:
    name, axes, reads, writes, has_init, annotations = parts
    iter_vars = tuple(IterVar(var, _range(domain), kind) for var, domain, kind in axes)
    return SBlock(name, iter_vars, _regions(reads), _regions(writes), has_init, annotations)
