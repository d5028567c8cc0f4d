"""Times proved kernels beside their baselines."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias, TypeVar

from ._command import Output, Record, run
from ._files import Files, Location, Traced
from ._program import Scheduled, Scriptable
from ._table import Table, Tabular
from ._workloads import Shape, Suite, Workload, workload

Item = TypeVar("Item")
# A mapping gives each its name in the results.
Some: TypeAlias = Item | Sequence[Item] | Mapping[str, Item]


@dataclass(frozen=True)
class Timing:
    """One kernel or baseline at one shape. `seconds` is the median of `samples`, or None if untimed."""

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
    schedule: Some[Location | Traced] = (),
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
    ignore_casts: bool = False,
    exact: bool = False,
    time_unknown: bool = False,
    function: str | None = None,
    intrinsics: Sequence[Location] = (),
    libraries: Sequence[Location] = (),
    timeout: float | None = None,
    jobs: int | None = None,
    arch: str | None = None,
) -> Benchmark:
    """`tirproof bench`, on workloads, programs or suites. Each keyword is as the flag of its name.

    A `scheduler` is a function `schedule(program)`, or its file. A baseline is "naive", "tvm",
    "FILE:FUNCTION", or a function that takes a NumPy array for each parameter, or takes the inputs and
    returns the outputs. Functions are pickled, and run in another process. Raises InputError.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = Files(folder)
        output = run(
            "bench",
            *(files.program(each, "program") for each in workloads),
            json=True,
            suite=[each.file if isinstance(each, Suite) else each for _, each in _named(suite)],
            shape=_shapes(shape, workloads),
            size=sizes,
            schedule=[files.schedule(name, each) for name, each in _named(schedule)],
            after=[files.after(name, each) for name, each in _named(after)],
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
            ignore_casts=ignore_casts,
            exact=exact,
            time_unknown=time_unknown,
            function=function,
            intrinsic=[files.text(each, "intrinsic") for each in intrinsics],
            library=libraries,
            timeout=timeout,
            jobs=jobs,
            arch=arch,
        )
    return Benchmark(output)
