"""Programs compiled for this CPU, and called on NumPy arrays."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._options import Options, native
from ._program import ProgramLike, module_of
from ._schedule import Schedule
from ._verdict import NotProved

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Kernel:
    """One compiled function. It works in place, on an array for each buffer and a number for each scalar."""

    def __init__(self, native: _core.Kernel) -> None:
        self._native = native

    def __call__(self, *arguments: NDArray[Any] | float) -> None:
        self._native.call(arguments)

    def time(self, *arguments: NDArray[Any] | float, number: int = 10, repeat: int = 5) -> float:
        """Seconds for one call: the median of `repeat` batches of `number`, after one to warm up."""
        if number < 1 or repeat < 1:
            raise _core.InputError("`number` and `repeat` must be at least 1")
        self._native.call(arguments)
        return statistics.median(self._native.time(arguments, number) / number for _ in range(repeat))


class Library:
    """A program's functions by name, each compiled on first use. Calling it calls the only one, or `main`."""

    def __init__(
        self,
        module: _core.Module,
        threads: int,
        contract: bool,
        libraries: list[str],
        options: _core.Options,
        checked: bool,
    ) -> None:
        self._module = module
        self._settings = threads, contract, libraries, options, checked
        self._kernels: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = Kernel(_core.Kernel(self._module, name, *self._settings))
        return self._kernels[name]

    def __call__(self, *arguments: NDArray[Any] | float) -> None:
        self[""]._native.call(arguments)

    def time(self, *arguments: NDArray[Any] | float, number: int = 10, repeat: int = 5) -> float:
        return self[""].time(*arguments, number=number, repeat=repeat)


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def build(
    program: ProgramLike,
    target: str = "llvm",
    *,
    threads: int = 0,
    contract: bool = True,
    libraries: Sequence[str | os.PathLike[str]] = (),
    assume: str | Sequence[str] = (),
    checked: bool = True,
) -> Library:
    """Compiles a program for this CPU. A Schedule is proved first, and raises NotProved if it is not.

    A call raises InputError if it breaks an assumption, the Schedule's own included, or would leave a buffer.
    So does a function in which a race or an unwritten read is found, unless `checked` is false.
    """
    if target not in ("llvm", "cpu"):
        raise _core.InputError(
            f"the target must be 'llvm' or 'cpu', but is {target!r}; `tirproof run` has others"
        )
    options: Options = program._options.copy() if isinstance(program, Schedule) else {}
    options["assume"] = [*_listed(options.get("assume", ())), *_listed(assume)]
    options["lowering"] = "tirproof"
    if isinstance(program, Schedule) and not (verdict := program.prove(**options)):
        raise NotProved(verdict, "the schedule is not built")
    paths = [os.fspath(path) for path in libraries]
    # The layouts relate the program to the one that it came from.
    options.pop("layouts", None)
    return Library(module_of(program, "program"), threads, contract, paths, native(options), checked)
