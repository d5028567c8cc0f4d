"""Recorded forms, as the prover takes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tvm import relax

from .. import _core
from .._options import Options, native, thread_prover
from .._verdict import Verdict
from ._recorder import Form, is_tensor_function


def read(form: Form, *, printed: bool = True) -> _core.Form:
    return _core.Form(form.name, form.text() if printed else None, form.synced)


def prove_forms(name: str, first: _core.Form, rest: Sequence[Form], options: Options) -> _core.Proof:
    """TVM prints slowly, so the forms between the ends are printed only if the ends do not settle it."""
    settings, last = native(options), read(rest[-1])
    between = [read(form, printed=False) for form in rest[:-1]]
    proof = thread_prover().prove_passes(name, [first, *between, last], settings, None)
    if not between or Verdict(proof):
        return proof
    return thread_prover().prove_passes(name, [first, *map(read, rest[:-1]), last], settings, proof)


def unfused(source: Any, functions: dict[str, Any], fused: _core.Form) -> _core.Form:
    """What the Relax function `source` computes, with the parameters that FuseTIR gives it: its tensors, and
    then its results. Raises Unsupported unless it is a sequence of plain `call_tir`s."""
    # A value is a tensor's number, or a list of values.
    values: dict[Any, Any] = {param: at for at, param in enumerate(filter(_is_tensor, source.params))}
    inputs = count = len(values)
    calls: list[tuple[Any, list[int]]] = []

    def value_of(expr: Any) -> Any:
        nonlocal count
        kind = type(expr).__name__
        if isinstance(expr, relax.Var) and expr in values:
            return values[expr]
        if kind == "Tuple":
            return [value_of(field) for field in expr.fields]
        if kind == "TupleGetItem":
            return value_of(expr.tuple_value)[expr.index]
        if kind != "Call" or getattr(expr.op, "name", None) != "relax.call_tir" or len(expr.args) != 2:
            raise _core.Unsupported("it has more than plain `call_tir`s of its tensors")
        callee, arguments = functions.get(str(expr.args[0].name_hint)), _leaves(value_of(expr.args[1]))
        if not is_tensor_function(callee):
            raise _core.Unsupported("it calls what is no TensorIR function")
        several = not _is_tensor(expr)
        results = list(range(count, count + (len(_type_of(expr).fields) if several else 1)))
        count += len(results)
        calls.append((callee, arguments + results))
        return results if several else results[0]

    for block in source.body.blocks:
        for binding in block.bindings:
            if type(binding).__name__ != "VarBinding":
                raise _core.Unsupported("it has a `match_cast`")
            values[binding.var] = value_of(binding.value)
    outputs = _leaves(value_of(source.body.body))
    if len(set(outputs)) != len(outputs) or any(output < inputs for output in outputs):
        raise _core.Unsupported("it returns an argument, or one tensor twice")
    order = [*range(inputs), *outputs, *(each for each in range(inputs, count) if each not in outputs)]
    return fused.unfused(
        inputs + len(outputs),
        [
            (read(Form("legalizing", callee, False, False)), [order.index(tensor) for tensor in tensors])
            for callee, tensors in calls
        ],
    )


def _type_of(expr: Any) -> Any:
    return expr.struct_info if hasattr(expr, "struct_info") else expr.ty


def _is_tensor(expr: Any) -> bool:
    return type(_type_of(expr)).__name__.startswith("Tensor")


def _leaves(value: Any) -> list[int]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, list) else [value]
