"""A pass instrument."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any, Unpack

from tvm.ir.instrument import pass_instrument

from .._options import Options
from .._prove import prove
from .._verdict import Verdict


def _tensor_functions(module: Any) -> dict[str, Any]:
    return {
        str(name.name_hint): function
        for name, function in module.functions_items()
        if type(function).__name__ == "PrimFunc"
    }


@pass_instrument
class CheckPasses:
    """Proves each function that a pass changes; by default the passes are dlight's.

    A refuted function raises AssertionError. An unknown one warns, or raises with `strict`. `verdicts` has
    them all, by the function's name.
    """

    def __init__(
        self,
        passes: Collection[str] = ("ApplyDefaultSchedule",),
        *,
        strict: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self.verdicts: dict[str, Verdict] = {}
        self._passes = {passes} if isinstance(passes, str) else set(passes)
        self._strict = strict
        self._options = options
        self._snapshots: list[dict[str, Any]] = []

    def run_before_pass(self, module: Any, info: Any) -> None:
        # dlight changes the module in place. Functions are copied on write, so holding them is a snapshot.
        if info.name in self._passes:
            self._snapshots.append(_tensor_functions(module))

    def run_after_pass(self, module: Any, info: Any) -> None:
        if info.name not in self._passes:
            return
        before = self._snapshots.pop()
        for name, function in _tensor_functions(module).items():
            if name not in before or function.same_as(before[name]):
                continue
            verdict = self.verdicts[name] = prove(before[name], function, **self._options)
            context = f"after {info.name} changed `{name}`"
            if verdict.verdict == "refuted" or (self._strict and not verdict):
                # TVM hands on only the kinds of exception that it knows.
                raise AssertionError(f"{context}\n{verdict}")
            if not verdict:
                warnings.warn(f"{context}: {verdict}", stacklevel=1)
