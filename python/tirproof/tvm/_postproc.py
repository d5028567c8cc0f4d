"""A MetaSchedule post-processor."""

from __future__ import annotations

from typing import Any, Unpack

try:
    from tvm.ir.utils import derived_object
    from tvm.s_tir.meta_schedule.postproc import PyPostproc
except ImportError:
    from tvm.meta_schedule.postproc import PyPostproc
    from tvm.meta_schedule.utils import derived_object

from .. import _core
from .._options import Options, native, thread_prover
from .._program import module_of
from .._verdict import Verdict


@derived_object
class DropRefuted(PyPostproc):  # type: ignore[misc]
    """Drops each candidate that is refuted, and with `drop_unknown` each that is not proved. Put it last.

    `dropped` gathers their verdicts, those of its clones too.
    """

    def __init__(self, *, drop_unknown: bool = False, **options: Unpack[Options]) -> None:
        self.dropped: list[Verdict] = []
        self._drop_unknown = drop_unknown
        self._options = options
        self._settings = native(options)
        self._workload: _core.Module | None = None

    def _initialize_with_tune_context(self, context: Any) -> None:
        self._workload = None if context.mod is None else module_of(context.mod, "workload")

    def apply(self, sch: Any) -> bool:
        if self._workload is None:
            raise RuntimeError("DropRefuted needs a TuneContext with a module")
        verdict = Verdict(
            thread_prover().prove_modules(self._workload, module_of(sch, "candidate"), self._settings)
        )
        keep = verdict.verdict == "proved" or (verdict.verdict == "unknown" and not self._drop_unknown)
        if not keep:
            self.dropped.append(verdict)
        return keep

    def clone(self) -> Any:
        other = DropRefuted(drop_unknown=self._drop_unknown, **self._options)
        other.dropped = self.dropped
        other._workload = self._workload
        return other

    def __str__(self) -> str:
        return "tirproof.DropRefuted"
