"""Searches for a fast CPU schedule, proving each candidate before it is timed."""

from __future__ import annotations

import inspect
import os
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from . import _core
from ._command import Record, run
from ._files import Files, Location
from ._options import Options
from ._program import Program, Scheduled, Scriptable
from ._schedule import Schedule
from ._table import Table, Tabular
from ._workloads import Shape, Workload, workload


@dataclass(frozen=True)
class Trial:
    """One candidate. `seconds` is for one call, and `note` says why a candidate has none."""

    trial: int
    outcome: Literal["timed", "unproved", "wrong", "failed", "timed out"]
    best: bool
    elapsed: float
    seconds: float | None = None
    note: str = ""


def _trial(record: Record) -> Trial:
    return Trial(**{key: value for key, value in record.items() if key in Trial.__annotations__})


class Tuned(Tabular):
    """What `tune` returns: the winner's `script`, the `schedule` that it makes, and the `trials` as rows.

    `seconds` and `guess_seconds` are for one call, timed afresh after the search; None if nothing was.
    """

    def __init__(self, records: list[Record], schedule: Schedule) -> None:
        *trials, result = records
        self.script: str = result["schedule"]
        self.schedule = schedule
        self.equivalence: str = result["equivalence"]
        self.assumptions: list[str] = result["assumptions"]
        self.new_layouts: list[str] = result["new_layouts"]
        self.seconds: float | None = result.get("seconds")
        self.guess_seconds: float | None = result.get("guess_seconds")
        self.elapsed: float = result["elapsed"]
        self.proving: float = result["proving"]
        self.resumed: int = result["resumed"]
        self.trials: Table[Trial] = Table(map(_trial, trials))

    @property
    def trace(self) -> str:
        """As a Schedule has, so that `bench` takes it as one."""
        return self.schedule.trace

    def _rows(self) -> Iterable[Trial]:
        return self.trials

    def _columns(self) -> Sequence[str]:
        return list(Trial.__annotations__)

    def _caption(self) -> str:
        speed = "" if self.seconds is None else f", {self.seconds * 1e6:.4g} us a call"
        return f"proved: {self.equivalence}{speed}"


def _script_of(space: Callable[[Schedule], object]) -> str:
    try:
        return textwrap.dedent(inspect.getsource(space))
    except (OSError, TypeError) as error:
        raise _core.InputError(f"the text of the space cannot be found ({error}); give it as text") from None


def tune(
    program: Location | Workload | Scriptable | Scheduled,
    *,
    shape: Shape | None = None,
    sizes: Mapping[str, int] | None = None,
    seconds: float = 30,
    trials: int | None = None,
    space: Location | Callable[[Schedule], object] | None = None,
    threads: int = 1,
    arch: str | None = None,
    out: Location | None = None,
    log: Location | None = None,
    seed: int = 0,
    function: str = "",
    assume: str | Sequence[str] = (),
    intrinsics: Sequence[Location] = (),
    libraries: Sequence[Location] = (),
    exact: bool = False,
    timeout: float = 60,
    on_trial: Callable[[Trial], object] | None = None,
) -> Tuned:
    """As `tirproof tune`. A function that is given as `space` is read as a script, and never called.

    Ctrl-C raises KeyboardInterrupt once the best so far is in `out`. The same `out` or `log` resumes.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = Files(folder)
        name = files.program(program, "program")
        if shape is not None and not isinstance(shape, str):
            if os.path.isfile(name):
                raise _core.InputError("`shape` is for workloads; give a program's symbolic sizes as `sizes`")
            shape = workload(name)._shape_text(shape)
        output = run(
            "tune",
            name,
            shape=shape,
            size=sizes,
            seconds=seconds,
            trials=trials,
            space=space and files.text(_script_of(space) if callable(space) else space, "space"),
            threads=threads,
            arch=arch,
            out=out,
            log=log,
            seed=seed,
            function=function or None,
            assume=assume,
            intrinsic=[files.text(each, "intrinsic") for each in intrinsics],
            library=libraries,
            exact=exact,
            timeout=timeout,
            json=True,
            on_record=lambda record: on_trial and "trial" in record and on_trial(_trial(record)),
        )
        start = Program(run("apply", name, shape=shape).text)
    options = Options(
        function=function, assume=assume, intrinsics=intrinsics, exact=exact, lowering="tirproof"
    )
    # The result is proved, but a program on the way to it need not be.
    schedule = Schedule(start, checked=False, **options)
    schedule.apply(output.records[-1]["schedule"])
    return Tuned(output.records, schedule)
