"""Tables and plots from the results of bench, sweep and audit."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ._command import Flag, Output, Record, run
from ._table import Table, Tabular

TableKind: TypeAlias = Literal["summary", "layers", "machines", "kernels", "ceilings", "audit", "sweep"]
Width: TypeAlias = Literal["column", "page"]
Location: TypeAlias = str | os.PathLike[str]
Results: TypeAlias = Location | Iterable[Mapping[str, Any]]


class ReportTable(Table[Record]):
    """One table of a report. Its rows are dicts, whose numbers are not rounded."""

    def __init__(self, table: Record) -> None:
        super().__init__(table["rows"], caption=table["title"])
        self.kind: str = table["kind"]
        self.title: str = table["title"]
        self.notes: list[str] = table["notes"]


class Report(Tabular):
    """What `report` returns. Each method that renders it reads its files again."""

    def __init__(self, results: Sequence[Results], flags: Mapping[str, Flag]) -> None:
        self._results = [
            Path(each).absolute()
            if isinstance(each, str | os.PathLike)
            else "".join(json.dumps(dict(line)) + "\n" for line in each)
            for each in results
        ]
        self._flags = flags
        [record] = self._run(json=True).records
        self.passed: bool = record["passed"]
        self.summary: list[str] = record["summary"]
        self.notes: list[str] = record["notes"]
        self.tables = [ReportTable(table) for table in record["tables"]]

    def _run(self, **flags: Flag) -> Output:
        with tempfile.TemporaryDirectory() as folder:
            paths = []
            for number, each in enumerate(self._results):
                paths.append(each if isinstance(each, Path) else Path(folder, f"{number}.jsonl"))
                if isinstance(each, str):
                    paths[-1].write_text(each)
            return run("report", *paths, on_record=None, **self._flags, **flags)

    def _rows(self) -> Iterable[Record]:
        kinds = [table.kind for table in self.tables]
        first = ("layers", "kernels", "comparison", "sweep", "audit")
        chief = next((kind for kind in (*first, *kinds) if kind in kinds), None)
        return [
            {"table": table.title, **row} for table in self.tables if table.kind == chief for row in table
        ]

    def to_markdown(self) -> str:
        return self._run(as_="markdown").text

    def to_latex(self, width: Width | None = None) -> str:
        return self._run(as_="latex", width=width).text

    def to_html(self) -> str:
        return self._run(as_="html").text

    def save(self, path: Location, width: Width | None = None) -> None:
        """In the format that the extension names: .txt, .md, .csv, .tex, .html, .json or .svg."""
        self._run(out=Path(path), width=width)

    def save_plots(self, folder: Location) -> None:
        self._run(plots=Path(folder))

    def __repr__(self) -> str:
        return self._run().text.rstrip()

    def _repr_html_(self) -> str:
        page = self.to_html()
        return page[page.index("<style>") : page.rindex("</html>")]


def report(
    *results: Results,
    columns: Sequence[str] | Mapping[str, str] = (),
    baseline: str | Sequence[str] = (),
    metric: Literal["time", "speedup", "rate"] | None = None,
    threads: int | Sequence[int] = (),
    intervals: bool = True,
    labels: Sequence[str] = (),
    tables: TableKind | Sequence[TableKind] = (),
    compare: bool = False,
) -> Report:
    """`tirproof report`, on folders, files, or result lines that are in no file.

    `columns` names the systems to show, or maps each to its heading. Speed-ups are over the fastest of
    `baseline`, and by default over the fastest library. `labels` has a name for the machine of each of
    `results`. With `compare`, they are an old and a new run. Raises InputError.
    """
    if isinstance(columns, Mapping):
        columns = [name if name == heading else f"{name}={heading}" for name, heading in columns.items()]
    flags: dict[str, Flag] = {
        "column": columns,
        "baseline": baseline,
        "metric": metric,
        "threads": threads,
        "no_intervals": not intervals,
        "label": labels,
        "table": tables,
        "compare": compare,
    }
    return Report(results, flags)
