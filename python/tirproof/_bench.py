"""Times proved kernels beside their baselines."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from ._command import Output, Record, run
from ._pickled import write_function
from ._program import Program, Scheduled, Scriptable
from ._schedule import Schedule
from ._table import Table, Tabular
from ._workloads import Shape, Suite, Workload, workload

Item = TypeVar("Item")
Location: TypeAlias = str | os.PathLike[str]
# A mapping gives each its name in the results.
Some: TypeAlias = Item | Sequence[Item] | Mapping[str, Item]


@dataclass(frozen=True)
class Timing:
    """One kernel or baseline at one shape. `seconds` is the median of `samples`, or None if it was not timed."""

    suite: str | None
    layer: str | None
    workload: str
    shape: str
    variant: str
    baseline: bool
    threads: int
    verdict: str | None
    seconds: float | None
    spread: float | None
    flops: float
    bytes: float
    note: str | None
    samples: list[float] = field(repr=False)


@dataclass(frozen=True)
class GateCheck:
    name: str
    passed: bool
    ratio: float | None
    note: str


def _made(kind: Any, record: Record) -> Any:
    return kind(**{each.name: record.get(each.name) for each in fields(kind)})


class Benchmark(Tabular):
    """What `bench` returns. Iterating gives its result lines, so `report` takes it as it does a folder.

    `passed` is false if a kernel was refuted, wrong or unknown, or if one of the gate's `checks` failed.
    """

    def __init__(self, output: Output) -> None:
        self._lines = [record for record in output.records if record.get("kind") != "gate"]
        self.passed = output.status == 0
        self.machine = next(record for record in output.records if record.get("kind") == "machine")
        self.timings: Table[Timing] = Table(
            _made(Timing, {"samples": [], **record}) for record in output.records if "kind" not in record
        )
        self.checks: Table[GateCheck] = Table(
            _made(GateCheck, record) for record in output.records if record.get("kind") == "gate"
        )

    def __iter__(self) -> Iterator[Record]:
        return iter(self._lines)

    def __bool__(self) -> bool:
        return self.passed

    def _rows(self) -> Iterable[Timing]:
        return self.timings

    def _caption(self) -> str:
        return "\n".join(f"failed: {check.name}: {check.note}" for check in self.checks if not check.passed)


def _named(some: Some[Any]) -> list[tuple[str, Any]]:
    if isinstance(some, Mapping):
        return list(some.items())
    return [("", each) for each in (some if isinstance(some, list | tuple) else [some])]


class _Files:
    """Gives the program, as files, what a caller holds as objects."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._count = 0

    def _path(self, stem: str) -> Path:
        self._count += 1
        (self._folder / str(self._count)).mkdir()
        return self._folder / str(self._count) / f"{stem}.py"

    def text(self, value: Location, stem: str) -> str:
        """A string of several lines is the file's text, and any other is its path."""
        if not (isinstance(value, str) and "\n" in value):
            return os.fspath(value)
        path = self._path(stem)
        path.write_text(value, encoding="utf-8")
        return str(path)

    def program(self, value: Location | Workload | Scriptable | Scheduled, stem: str) -> str:
        if isinstance(value, Workload):
            return str(value.folder)
        return self.text(value if isinstance(value, str | os.PathLike) else Program(value).script(), stem)

    def schedule(self, name: str, value: Location | Schedule) -> str:
        return _with_name(
            name, self.text(f"{value.trace}\n" if isinstance(value, Schedule) else value, "schedule")
        )

    def function(self, name: str, value: Location | Callable[..., Any], role: str) -> str:
        if not callable(value):
            return _with_name(name, os.fspath(value))
        own_name = getattr(value, "__name__", "")
        path = write_function(value, role, self._path("tirproof_pickled"))
        return _with_name(name or (own_name if own_name.isidentifier() else role), f"{path}:{role}")


def _with_name(name: str, file: str) -> str:
    return f"{name}={file}" if name else file


def _shapes(shape: Shape | Sequence[Shape], workloads: Sequence[object]) -> list[str]:
    one = isinstance(shape, str | Mapping) or any(hasattr(each, "__index__") for each in shape)
    shapes: Sequence[Any] = [shape] if one else list(shape)
    if not shapes or len(workloads) != 1 or all(isinstance(each, str) for each in shapes):
        return list(map(str, shapes))
    given: Any = workloads[0]
    return list(map((given if isinstance(given, Workload) else workload(given))._shape_text, shapes))


def bench(
    *workloads: Location | Workload | Scriptable,
    suite: Location | Suite | Sequence[Location | Suite] = (),
    shape: Shape | Sequence[Shape] = (),
    sizes: Mapping[str, int] | None = None,
    schedule: Some[Location | Schedule] = (),
    after: Some[Location | Scriptable | Scheduled] = (),
    scheduler: Some[Location | Callable[..., Any]] = (),
    baselines: Some[str | Callable[..., Any]] = (),
    filter: str | None = None,
    target: str = "cpu",
    threads: int | Sequence[int] = (),
    repetitions: int | None = None,
    quick: bool = False,
    cache: Literal["warm", "cold"] = "warm",
    cpu_time: bool = False,
    ceilings: bool = True,
    min_ratio: float | None = None,
    min_mean: float | None = None,
    against: str | Sequence[str] = (),
    junit: Location | None = None,
    out: Location | None = None,
    assume: Sequence[str] = (),
    algebraic: bool = False,
    libraries: Sequence[Location] = (),
) -> Benchmark:
    """`tirproof bench`, on workloads, programs or suites. Each keyword is as the flag of its name.

    A `scheduler` is a function `schedule(program)`, or its file. A baseline is "naive", "tvm",
    "FILE:FUNCTION", or a function that takes a NumPy array for each parameter, or takes the inputs and
    returns the outputs. Functions are pickled, and run in another process. Raises InputError.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(folder)
        output = run(
            "bench",
            *(files.program(each, "program") for each in workloads),
            json=True,
            suite=[each.file if isinstance(each, Suite) else each for _, each in _named(suite)],
            shape=_shapes(shape, workloads),
            size=sizes,
            schedule=[files.schedule(name, each) for name, each in _named(schedule)],
            after=[_with_name(name, files.program(each, "after")) for name, each in _named(after)],
            scheduler=[files.function(name, each, "schedule") for name, each in _named(scheduler)],
            baseline=[files.function(name, each, "baseline") for name, each in _named(baselines)],
            filter=filter,
            target=target,
            threads=threads,
            repetitions=repetitions,
            quick=quick,
            cache=cache,
            cpu_time=cpu_time,
            no_ceilings=not ceilings,
            min_ratio=min_ratio,
            min_mean=min_mean,
            against=against,
            junit=junit,
            out=out,
            assume=assume,
            algebraic=algebraic,
            library=libraries,
        )
    return Benchmark(output)
