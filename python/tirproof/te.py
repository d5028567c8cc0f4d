"""Tensor expressions: say what each element is, and get a function with one block for each tensor.

A = te.placeholder((128, 64), "float32", name="A")
k = te.reduce_axis((0, 64), "k")
B = te.compute((128,), lambda i: te.sum(A[i, k], axis=k), name="B")
program = te.create_prim_func([A, B])
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TypeAlias

from . import _core
from ._core import Expr, ReduceAxis, Reduction, Tensor
from ._program import Program

__all__ = [
    "Expr",
    "ReduceAxis",
    "Reduction",
    "Tensor",
    "all",
    "any",
    "call",
    "compute",
    "const",
    "create_prim_func",
    "erf",
    "exp",
    "if_then_else",
    "log",
    "max",
    "min",
    "placeholder",
    "reduce_axis",
    "sigmoid",
    "sqrt",
    "sum",
    "tanh",
    "var",
]

_Extent: TypeAlias = Expr | int
_Value: TypeAlias = Expr | float
_Axes: TypeAlias = ReduceAxis | Sequence[ReduceAxis]


def _shape(shape: _Extent | Sequence[_Extent]) -> list[_Extent]:
    return list(shape) if isinstance(shape, Sequence) else [shape]


def var(name: str = "n", dtype: str = "int32") -> Expr:
    """A symbolic size."""
    return _core.var(name, dtype)


def const(value: float, dtype: str = "float32") -> Expr:
    return _core.const(value, dtype)


def placeholder(
    shape: _Extent | Sequence[_Extent], dtype: str = "float32", name: str = "placeholder"
) -> Tensor:
    return _core.placeholder(_shape(shape), dtype, name)


def reduce_axis(dom: tuple[_Extent, _Extent], name: str = "rv") -> ReduceAxis:
    """From `dom[0]` up to but not including `dom[1]`."""
    return _core.reduce_axis(dom[0], dom[1], name)


def compute(
    shape: _Extent | Sequence[_Extent], fcompute: Callable[..., _Value | Reduction], name: str = "compute"
) -> Tensor:
    """`fcompute` is called once, with a variable for each dimension."""
    extents = _shape(shape)
    names = list(inspect.signature(fcompute).parameters)
    return _core.compute(extents, fcompute, name, names if len(names) == len(extents) else [])


def create_prim_func(tensors: Sequence[Tensor], name: str = "main") -> Program:
    """The parameters are `tensors`. Each other tensor that they need becomes an intermediate buffer."""
    return Program(_core.create_prim_func(list(tensors), name))


def _reduce(kind: str, term: _Value, axis: _Axes, init: _Value | None) -> Reduction:
    return _core.reduction(kind, term, list(axis) if isinstance(axis, Sequence) else [axis], init)


def _extreme(
    kind: str, first: _Value, second: _Value | None, axis: _Axes | None, init: _Value | None
) -> Expr | Reduction:
    if axis is not None and second is None:
        return _reduce(kind, first, axis, init)
    if axis is None and second is not None:
        return (_core.maximum if kind == "max" else _core.minimum)(first, second)
    raise _core.InputError(f"te.{kind} takes either two values, or one and `axis`")


def sum(expr: _Value, axis: _Axes, init: _Value | None = None) -> Reduction:
    return _reduce("sum", expr, axis, init)


def max(
    expr: _Value, other: _Value | None = None, *, axis: _Axes | None = None, init: _Value | None = None
) -> Expr | Reduction:
    """The greater of two values, or the greatest over `axis`."""
    return _extreme("max", expr, other, axis, init)


def min(
    expr: _Value, other: _Value | None = None, *, axis: _Axes | None = None, init: _Value | None = None
) -> Expr | Reduction:
    """The lesser of two values, or the least over `axis`."""
    return _extreme("min", expr, other, axis, init)


def all(first: Expr, *others: Expr) -> Expr:
    return functools.reduce(_core.both, others, first)


def any(first: Expr, *others: Expr) -> Expr:
    return functools.reduce(_core.either, others, first)


def if_then_else(condition: Expr, then_value: _Value, else_value: _Value) -> Expr:
    """Only the chosen value is evaluated, so the condition may guard a load."""
    return _core.if_then_else(condition, then_value, else_value)


def call(name: str, *arguments: _Value) -> Expr:
    """Any pure function of TVMScript's, such as `pow` or `floor`."""
    return _core.call(name, arguments)


exp = functools.partial(call, "exp")
log = functools.partial(call, "log")
sqrt = functools.partial(call, "sqrt")
tanh = functools.partial(call, "tanh")
erf = functools.partial(call, "erf")
sigmoid = functools.partial(call, "sigmoid")
