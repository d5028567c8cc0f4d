"""Sweeps of a scheduler, or of random schedules, and replays of what they find."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
import tempfile
import textwrap
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, cast

from ._command import Record, run
from ._pickled import write_function
from ._program import Program, Scriptable, TextOrPath
from ._table import Table, Tabular


class InFolder(Protocol):
    """A Workload."""

    @property
    def folder(self) -> Path: ...


WorkloadLike: TypeAlias = TextOrPath | InFolder
SchedulerLike: TypeAlias = TextOrPath | Callable[..., object]
Values: TypeAlias = int | str | Iterable[int]


def workload_word(workload: WorkloadLike) -> str:
    return os.fspath(workload if isinstance(workload, str | os.PathLike) else workload.folder)


def range_text(values: Values) -> str:
    if isinstance(values, range) and values.step > 0 and len(values) > 1:
        return f"{values[0]}..{values[-1]}:{values.step}"
    return (
        ",".join(map(str, values))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else str(values)
    )


def _shape_text(shape: str | Iterable[Values] | None) -> str | None:
    return shape if shape is None or isinstance(shape, str) else "x".join(map(range_text, shape))


def _kept(file: Path, folder: Path) -> Path:
    """A copy in a folder that is named for its bytes, so that it replaces nothing and a sweep can resume."""
    copy = folder / "sources" / hashlib.sha256(file.read_bytes()).hexdigest()[:16] / file.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists():
        shutil.copy(file, copy)
    return copy


def _scheduler_file(scheduler: SchedulerLike | None, folder: Path) -> TextOrPath | None:
    if not callable(scheduler):
        return scheduler
    with tempfile.TemporaryDirectory() as scratch:
        return _kept(write_function(scheduler, "schedule", Path(scratch, "scheduler.py")), folder)


def _program_file(workload: WorkloadLike | Scriptable, folder: Path) -> TextOrPath:
    if not hasattr(workload, "script") and not (isinstance(workload, str) and "\n" in workload):
        return workload_word(workload)
    program = Program(cast(Scriptable, workload))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, f"{program.names[0]}.py")
        file.write_text(program.script(), encoding="utf-8")
        return _kept(file, folder)


@dataclass(frozen=True)
class Judgement:
    """What the oracles make of one case. True if there is no finding."""

    verdict: Literal["proved", "refuted", "unknown"] | None
    finding: str | None
    detail: str

    def __bool__(self) -> bool:
        return self.finding is None

    def __repr__(self) -> str:
        return f"{self.finding or self.verdict}: {self.detail}".rstrip(": \n")


def replay(
    case: TextOrPath,
    *,
    scheduler: SchedulerLike | None = None,
    workload: WorkloadLike | None = None,
    shape: str | Iterable[int] | None = None,
    timeout: float | None = None,
) -> Judgement:
    """Runs one saved case again, as `tirproof replay` does. One that could not be run is a finding."""
    with tempfile.TemporaryDirectory() as scratch:
        output = run(
            "replay",
            case,
            json=True,
            scheduler=_scheduler_file(scheduler, Path(scratch)),
            workload=None if workload is None else workload_word(workload),
            shape=_shape_text(shape),
            timeout=timeout,
        )
    record = next((each for each in output.records if "finding" in each), output.records[0])
    finding = record.get("finding", "unknown" if output.status else None)
    detail = record.get("detail") or record.get("unbuilt") or record["note"]
    return Judgement(record["verdict"] or None, finding, detail)


@dataclass(frozen=True)
class Finding:
    """A failing case, after shrinking."""

    finding: str
    workload: str
    shape: str
    steps: list[str]
    step: int | None
    step_text: str | None
    step_place: str | None
    detail: str
    case: Path | None
    index: int

    def replay(self, scheduler: SchedulerLike | None = None) -> Judgement:
        """With a scheduler, as that is now; without, the result that was saved."""
        if self.case is None:
            raise FileNotFoundError(f"case {self.index} could not be saved")
        return replay(self.case, scheduler=scheduler)

    def __repr__(self) -> str:
        detail = self.detail.rstrip() + (f"\nsaved in {self.case}" if self.case else "")
        heading = f"{self.finding}: case {self.index}, {self.workload} {self.shape}"
        return f"{heading}\n{textwrap.indent(detail, '  ')}"


def _finding(record: Record) -> Finding:
    fields: Any = {name: record.get(name) for name in Finding.__annotations__}
    case = Path(record["case"]).absolute() if "case" in record else None
    return Finding(**fields | {"steps": record.get("steps", []), "case": case})


class SweepResult(Tabular):
    """The counts of a sweep, with a row for each workload. True if it passed."""

    def __init__(self, status: int, records: list[Record], journal: Path, count: int) -> None:
        *found, summary = records
        self._status = status
        self._journal = journal.absolute()
        self._limit = count
        self.summary: Record = summary
        self.out: Path = self._journal.parent
        self.findings: Table[Finding] = Table(map(_finding, found))
        self.count: int = summary["cases"]
        self.failed: int = summary["findings"]
        self.proved: int = summary["proved"]
        self.refuted: int = summary["refuted"]
        self.unknown: int = summary["unknown"]
        self.declined: int = summary["declined"]
        self.seconds: float = summary["seconds"]

    @functools.cached_property
    def cases(self) -> Table[Record]:
        """A row for each case, as it was drawn."""
        with self._journal.open(encoding="utf-8-sig") as lines:
            records = (json.loads(line) for line in lines if line.strip())
            return Table(
                {key: value for key, value in record.items() if key not in ("format", "kind")}
                for record in records
                if record["kind"] == "sweep-case" and record["index"] < self._limit
            )

    def __bool__(self) -> bool:
        return self._status == 0

    def _rows(self) -> Iterable[object]:
        return ({"workload": name} | counts for name, counts in self.summary["workloads"].items())

    def _caption(self) -> str:
        first: dict[object, Finding] = {}
        for each in self.findings:
            first.setdefault((each.finding, each.step_place or each.detail), each)
        counts = [f"{self.summary[name]} {name}" for name in ("proved", "refuted", "unknown", "declined")]
        totals = f"{self.count} cases, {self.failed} failed: {', '.join(counts)}"
        return "\n".join([*map(repr, first.values()), totals])


def sweep(
    *workloads: WorkloadLike | Scriptable,
    scheduler: SchedulerLike | None = None,
    count: int = 1000,
    seed: int = 0,
    sizes: Mapping[str, Values] | None = None,
    shape: str | Iterable[Values] | None = None,
    target: str = "cpu",
    out: TextOrPath | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    shard: str | None = None,
    max_findings: int | None = None,
    max_alike: int | None = None,
    fail_on_unknown: bool = False,
    function: str | None = None,
    tvm_build: Literal["llvm", "cuda"] | None = None,
    prove_lowered: bool = False,
    graphs: bool = False,
) -> SweepResult:
    """Tests a scheduler at random shapes, or without one, random schedules, as `tirproof sweep` does.

    `scheduler` is a function `schedule(program)`, which runs in another process, or its file, or "tvm". A
    size is a number, a range or a list. Without `out`, the files are kept only if there is a finding.
    """
    folder = Path(tempfile.mkdtemp(prefix="tirproof-sweep-") if out is None else out)
    try:
        output = run(
            "sweep",
            *(_program_file(each, folder) for each in workloads),
            json=True,
            scheduler=_scheduler_file(scheduler, folder),
            count=count,
            seed=seed,
            size={name: range_text(values) for name, values in (sizes or {}).items()},
            shape=_shape_text(shape),
            target=target,
            out=folder,
            jobs=jobs,
            timeout=timeout,
            shard=shard,
            max_findings=max_findings,
            max_alike=max_alike,
            fail_on_unknown=fail_on_unknown,
            function=function,
            tvm_build=tvm_build,
            prove_lowered=prove_lowered,
            graphs=graphs,
        )
    except BaseException:
        if out is None and not any(folder.glob("findings/*")):
            shutil.rmtree(folder)
        raise
    number, of = map(int, (shard or "0/1").split("/"))
    journal = folder / ("sweep.jsonl" if of == 1 else f"sweep-{number % of}-of-{of}.jsonl")
    result = SweepResult(output.status, output.records, journal, count)
    if out is None and not result.failed:
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result
