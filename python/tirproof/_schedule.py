"""Schedules whose every step is proved."""

from __future__ import annotations

import copy
import inspect
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack, overload

from . import _core
from ._nodes import For, Index, IntImm, SBlock, block_from, index_of, loop_from
from ._options import Options, Scheduler, native, process_tvm, thread_prover
from ._primitives import Primitives
from ._program import Dialect, Program, ProgramLike, TextOrPath, is_older, module_of, source_of
from ._verdict import NotProved, Verdict

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _flattened(value: Any) -> list[Any]:
    """`annotate_buffer_access` has its outputs in pairs."""
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in _flattened(item)]
    return [value]


def _index_map(function: Callable[..., Any]) -> _core.IndexMap:
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        raise _core.InputError("an index map must name each index: `lambda i, j: ...`")
    inputs = [_core.var(each.name, "int32") for each in parameters if each.default is each.empty]
    outputs = function(*inputs)
    return _core.IndexMap(inputs, _flattened(outputs))


def _argument(value: object) -> object:
    return _index_map(value) if callable(value) else value


class Trace(str):
    """A schedule's calls as Python text, which TVM and `tirproof apply` replay."""

    def show(self) -> None:
        print(self, end="")


class Schedule(Primitives):
    """TVM's scheduling primitives on a program.

    A step whose result is not proved raises NotProved and changes nothing, unless `checked` is false.
    """

    def __init__(
        self, program: ProgramLike, *, checked: bool = True, seed: int = 0, **options: Unpack[Options]
    ) -> None:
        self._start = module_of(program, "program")
        self._options = options
        self._native = _core.Schedule(self._start, seed, native(options), checked)

    @property
    def mod(self) -> Program:
        return Program(self._native.module())

    @property
    def trace(self) -> Trace:
        return self.trace_in("current")

    def trace_in(self, dialect: Dialect) -> Trace:
        return Trace(self._native.trace(is_older(dialect)))

    def show(self) -> None:
        self.mod.show()

    def work_on(self, func_name: str) -> None:
        self._native.work_on(func_name)

    def seed(self, seed: int) -> None:
        self._native.seed(seed)

    @overload
    def get(self, rand_var: _core.Loop) -> For: ...
    @overload
    def get(self, rand_var: _core.Block) -> SBlock: ...
    @overload
    def get(self, rand_var: _core.Sample | _core.Expr | int) -> Index: ...
    def get(
        self, rand_var: _core.Loop | _core.Block | _core.Sample | _core.Expr | int
    ) -> For | SBlock | Index:
        """A loop or a block as it stands now, or a sample's value."""
        if isinstance(rand_var, _core.Loop):
            return loop_from(self._native.loop_parts(rand_var))
        if isinstance(rand_var, _core.Block):
            return block_from(self._native.block_parts(rand_var))
        if isinstance(rand_var, _core.Sample | _core.Expr):
            return index_of(rand_var.expr() if isinstance(rand_var, _core.Sample) else rand_var)
        if isinstance(rand_var, int):
            return IntImm(rand_var)
        raise TypeError(f"`get` takes a loop, a block or a sample, but is given {type(rand_var).__name__}")

    def extent(self, loop: _core.Loop) -> int | _core.Expr:
        return self.get(loop).extent

    def copy(self) -> Schedule:
        other = copy.copy(self)
        other._native = self._native.copy()
        return other

    def apply(self, schedule: TextOrPath) -> None:
        """Runs a trace or a script, all of it or none. It is parsed, never executed as Python."""
        refusal = self._native.apply_script(source_of(schedule, "schedule"))
        if refusal is not None:
            raise NotProved(Verdict(refusal), "a step of the schedule is refused")

    def lay_out(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """A copy of the argument for the parameter `name`, in the layout that `transform_layout` gave it."""
        import numpy as np

        given = np.asarray(array, array.dtype.newbyteorder("="))
        shape, elements = self._native.lay_out(name, given.dtype.name, given.shape, given.tobytes())
        # A vector that straddles two cache lines takes two loads.
        room = np.empty(len(elements) + 64, np.uint8)
        aligned = room[-room.ctypes.data % 64 :][: len(elements)]
        aligned[:] = np.frombuffer(elements, np.uint8)
        return aligned.view(given.dtype).reshape(shape)

    def prove(self, *, scheduler: Scheduler | None = "tirproof", **options: Unpack[Options]) -> Verdict:
        """The program as it stands, against the one that it started from.

        With `scheduler="tvm"`, what TVM makes of the trace instead; None chooses as `tirproof prove` does.
        """
        return Verdict(self._prove(scheduler, native(self._options | options)))

    def _prove(self, scheduler: Scheduler | None, settings: _core.Options) -> _core.Proof:
        return thread_prover().prove_schedule(self._native, settings, process_tvm(), scheduler or "")

    def _starts_from(self, module: _core.Module) -> bool:
        return module is self._start or module.script(False) == self._start.script(False)

    def _call(self, primitive: str, positional: list[object], keywords: dict[str, object]) -> object:
        steps = self._native.step_count()
        result = self._native.apply(
            primitive,
            [_argument(each) for each in positional],
            {key: _argument(each) for key, each in keywords.items()},
        )
        if isinstance(result, _core.Proof):
            raise NotProved(Verdict(result), f"{primitive} is refused, and the schedule is as it was")
        for warning in self._native.warnings_from(steps):
            warnings.warn(warning, stacklevel=3)
        return result
