"""Workloads, which are programs at any shape, and suites of them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeAlias

from . import _core
from ._command import Record, run
from ._program import Program
from ._schedule import Trace
from ._table import Table

Shape: TypeAlias = str | Sequence[int] | Mapping[str, int]


def _program_at(folder: Path, shape: str) -> Program:
    return Program(_core.Module.read(_core.Source.of_workload(os.fsencode(folder), shape)))


@dataclass(frozen=True)
class Workload:
    """`sizes` names the numbers of a shape, and `shape` is the one that its program is written at."""

    name: str
    sizes: tuple[str, ...]
    shape: str
    summary: str
    schedules: tuple[str, ...] = field(repr=False)
    folder: Path = field(repr=False)

    def program(self, shape: Shape | None = None) -> Program:
        """At "64x32x16", at (64, 32, 16), or at {"M": 64} with the other sizes as they are."""
        return _program_at(self.folder, self._shape_text(shape))

    def schedule(self, name: str, shape: Shape | None = None) -> Trace:
        """One of `schedules` at that shape and for this CPU, as a trace for `Schedule.apply`."""
        if not any(name in (known, known.partition("/")[2]) for known in self.schedules):
            known = ", ".join(self.schedules) or "none"
            raise _core.InputError(f"{self.name} has no schedule `{name}`; it has {known}")
        shape = self._shape_text(shape)
        return Trace(run("apply", self.folder, name, shape=shape, unchecked=True, print="trace").text)

    def _shape_text(self, shape: Shape | None) -> str:
        if shape is None or isinstance(shape, str):
            return shape or self.shape
        if not isinstance(shape, Mapping):
            return "x".join(map(str, shape)) or "()"
        if unknown := [name for name in shape if name not in self.sizes]:
            raise _core.InputError(
                f"{self.name} has no size `{unknown[0]}`; its sizes are {', '.join(self.sizes)}"
            )
        defaults = zip(self.sizes, self.shape.split("x"), strict=False)
        return "x".join(str(shape.get(name, default)) for name, default in defaults)


@dataclass(frozen=True)
class Layer:
    name: str
    workload: str
    shape: str
    folder: Path = field(repr=False)

    def program(self) -> Program:
        return _program_at(self.folder, self.shape)


@dataclass(frozen=True)
class Suite:
    name: str
    summary: str
    layers: Table[Layer] = field(repr=False)
    file: Path = field(repr=False)


def _workload(record: Record) -> Workload:
    keys = {each.name: record[each.name] for each in fields(Workload)}
    keys.update(sizes=tuple(keys["sizes"]), schedules=tuple(keys["schedules"]), folder=Path(keys["folder"]))
    return Workload(**keys)


def _suite(record: Record) -> Suite:
    layers = [Layer(it["name"], it["workload"], it["shape"], Path(it["folder"])) for it in record["layers"]]
    return Suite(record["name"], record["summary"], Table(layers), Path(record["file"]))


def _listed(name: str | os.PathLike[str], kind: str) -> Record:
    records = run("list", os.path.abspath(name) if isinstance(name, os.PathLike) else name, json=True).records
    if [record["kind"] for record in records] != [kind]:
        raise _core.InputError(f"`{name}` is not a {kind}")
    return records[0]


def workloads() -> Table[Workload]:
    """Those that come with tirproof."""
    return Table(map(_workload, run("list", "workloads", json=True).records))


def workload(name: str | os.PathLike[str]) -> Workload:
    """By its name, or by the path of its folder."""
    return _workload(_listed(name, "workload"))


def suites() -> Table[Suite]:
    """Those that come with tirproof."""
    return Table(map(_suite, run("list", "suites", json=True).records))


def suite(name: str | os.PathLike[str]) -> Suite:
    """By its name, or by the path of its file."""
    return _suite(_listed(name, "suite"))
