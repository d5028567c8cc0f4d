"""Proofs of pairs and of schedules."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, TypeAlias, Unpack, cast

from . import _core
from ._options import Options, Scheduler, native, process_tvm, thread_prover
from ._program import ProgramLike, TextOrPath, module_of, read, source_of
from ._reference import read_function
from ._schedule import Schedule
from ._trace import blame_in_tvm, layouts_in_trace
from ._verdict import NotProved, Verdict

Before: TypeAlias = ProgramLike | Callable[..., object]


class ProveOptions(Options, total=False):
    """What to prove, beside how."""

    schedule: TextOrPath | None
    scheduler: Scheduler | None
    tvm_build: object
    tvm_config: Mapping[str, object] | None


def _original(before: Before, after: _core.Module, options: Options) -> _core.Module:
    if not isinstance(before, FunctionType):
        found = read(cast(ProgramLike, before), "before")
        return found if isinstance(found, _core.Module) else _core.Module.read_before(found, after)
    named = before.__name__ if before.__name__ in after.names() else ""
    original = read_function(before, after, options.get("function") or named)
    options["function"] = original.names()[0]
    return original


def prove(before: Before, after: ProgramLike | None = None, **options: Unpack[ProveOptions]) -> Verdict:
    """Whether two programs compute the same, for every input.

    Each is TVMScript, a path, a Program, or a module, function or schedule of TVM's. `before` may also
    be a Python function over NumPy arrays, which is read and never called. In place of `after`, `schedule`
    is a trace to apply; and a Schedule of ours needs neither. Nor does a script, a notebook or a page that
    holds its own schedules: each of them gets a verdict.

    `scheduler` says whose result of a trace is proved. For `schedule` it is by default TVM's, where a TVM is
    found; for a Schedule of ours it is that schedule's own program.

    With `tvm_build`, which is "llvm", "cuda", or a target of TVM's, TVM lowers the scheduled program under
    the pass options `tvm_config`, and its last form is proved.
    """
    schedule, scheduler = options.pop("schedule", None), options.pop("scheduler", None)
    tvm_build, tvm_config = options.pop("tvm_build", None), options.pop("tvm_config", None)
    how: Options = options
    if tvm_config and tvm_build is None:
        raise _core.InputError("`tvm_config` goes with `tvm_build`")

    def settings_of(given: Options) -> _core.Options:
        return native(given) if tvm_build is None else native(given).before_build()

    def built(proof: _core.Proof, given: Options) -> Verdict:
        if tvm_build is None:
            return Verdict(proof)
        target = json.dumps(tvm_build) if isinstance(tvm_build, Mapping) else str(tvm_build)
        config = [f"{key}={json.dumps(value)}" for key, value in (tvm_config or {}).items()]
        return Verdict(thread_prover().prove_build(proof, native(given), process_tvm(), target, config))

    def of_schedule(own: Schedule, scheduler: Scheduler | None) -> Verdict:
        given = own._options | how
        return built(own._prove(scheduler, settings_of(given)), given)

    if after is not None and schedule is not None:
        raise _core.InputError("give either `after` or `schedule`")
    if after is None and isinstance(before, str | os.PathLike) and schedule in (None, before):
        file = source_of(before, "before")
        return built(thread_prover().prove_file(file, settings_of(how), process_tvm(), scheduler or ""), how)
    if schedule is not None:
        if isinstance(before, FunctionType):
            raise _core.InputError("a Python function has no blocks to schedule; give a program as `after`")
        replay = Schedule(cast(ProgramLike, before), checked=False, **how)
        replay.apply(schedule)
        return of_schedule(replay, scheduler)
    if after is None:
        if isinstance(before, Schedule):
            return of_schedule(before, scheduler or "tirproof")
        raise _core.InputError("give the program before scheduling too: prove(before, after)")

    result = module_of(after, "after")
    original = _original(before, result, how)
    if isinstance(after, Schedule) and after._starts_from(original):
        return of_schedule(after, scheduler or "tirproof")
    if scheduler is not None:
        raise _core.InputError("`scheduler` goes with `schedule`, or with a Schedule of ours")
    settings = settings_of(options)
    trace = None if isinstance(after, Schedule) else getattr(after, "trace", None)
    relaid = trace is not None and "layouts" not in options and layouts_in_trace(original, trace, settings)
    verdict = built(thread_prover().prove_modules(original, result, settings), options)
    if verdict or verdict.form or trace is None or relaid or "layouts" in options:
        return verdict
    explained = blame_in_tvm(before, original, after, settings)
    # Only a replay that fails likewise can explain the failure.
    return explained if explained is not None and explained.verdict == verdict.verdict else verdict


def _is_one_object(before: Any, after: Any) -> bool:
    if before is after:
        return True
    before, after = getattr(before, "mod", before), getattr(after, "mod", after)
    return hasattr(before, "same_as") and hasattr(after, "same_as") and bool(before.same_as(after))


def assert_equivalent(
    before: Before, after: ProgramLike | None = None, **options: Unpack[ProveOptions]
) -> Verdict:
    """As `prove`, but raises NotProved, an AssertionError, unless the verdict is `proved`."""
    __tracebackhide__ = True
    if after is not None and options.get("tvm_build") is None and _is_one_object(before, after):
        raise _core.InputError(
            "`before` and `after` are one object, so the proof would say nothing. A pass such as dlight's "
            "changes its input in place: take `before = mod.script()` first"
        )
    verdict = prove(before, after, **options)
    if not verdict:
        raise NotProved(verdict)
    return verdict
