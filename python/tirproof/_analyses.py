"""What can be said of one program: whether it is sound, and which of its accesses must keep their order."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, Unpack

from . import _core
from ._options import Options, native
from ._program import ProgramLike, TextOrPath, module_of
from ._schedule import Schedule
from ._table import Table, Tabular
from ._verdict import Verdict

_Row = TypeVar("_Row", "LoopFacts", "Dependence", "Access")


@dataclass(frozen=True)
class LoopFacts:
    function: str
    name: str
    line: int | None
    depth: int
    kind: str
    parallel: bool
    private: list[str]


@dataclass(frozen=True)
class Dependence:
    function: str
    kind: Literal["flow", "anti", "output"]
    buffer: str
    source: str
    source_line: int | None
    sink: str
    sink_line: int | None
    carried_by: str | None
    loops: list[str]
    distance: list[int | str]
    reduction: bool


@dataclass(frozen=True)
class Access:
    function: str
    block: str
    line: int | None
    buffer: str
    writes: bool
    loop: str | None
    stride: int | str | None


def _table(kind: type[_Row], key: str, records: list[dict[str, Any]]) -> Table[_Row]:
    names = [field.name for field in fields(kind)]
    rows = []
    for record in records:
        for entry in record[key]:
            for side in {"source", "sink"} & entry.keys():
                entry.update({side: entry[side]["block"], f"{side}_line": entry[side]["line"]})
            rows.append(kind(*((record | entry)[name] for name in names)))
    return Table(rows, columns=names)


class Dependences(Tabular):
    """The three tables of `deps --json`. It prints as the command does, and its rows are the dependences."""

    def __init__(self, records: list[dict[str, Any]], text: str) -> None:
        self.loops = _table(LoopFacts, "loops", records)
        self.dependences = _table(Dependence, "dependences", records)
        self.accesses = _table(Access, "accesses", records)
        self._text = text.rstrip("\n")

    def _rows(self) -> Iterable[object]:
        return self.dependences

    def _columns(self) -> list[str]:
        return [field.name for field in fields(Dependence)]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def _subject(
    program: ProgramLike, schedule: TextOrPath | None, options: Options
) -> tuple[_core.Module, _core.Options]:
    if isinstance(program, Schedule):
        options = program._options | options
    if schedule is not None:
        program = Schedule(program, checked=False, **options)
        program.apply(schedule)
    return module_of(program, "program"), native(options)


def check(program: ProgramLike, *, schedule: TextOrPath | None = None, **options: Unpack[Options]) -> Verdict:
    """Whether one program is free of bounds faults, races, unwritten reads, and untrue labels and regions.

    A `schedule` is applied first, and is not proved.
    """
    return Verdict(_core.check(*_subject(program, schedule, options)))


def deps(
    program: ProgramLike, *, schedule: TextOrPath | None = None, **options: Unpack[Options]
) -> Dependences:
    """A program's dependences, the loops that may run in parallel, and its strides.

    Raises Unsupported if a function cannot be analysed, since a table without it would look complete.
    """
    found = _core.deps(*_subject(program, schedule, options))
    records = [json.loads(line) for line in found.json().split("\n") if line]
    for record in records:
        if "reason" in record:
            raise _core.Unsupported(f"{record['function']}: {record['reason']}")
    return Dependences(records, found.text())
