"""Results that have rows: they convert to pandas, and render in a notebook without it."""

from __future__ import annotations

import dataclasses
import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row", covariant=True)

_MOST_ROWS_SHOWN = 100


def _cells(row: Any, prefix: str = "") -> Iterator[tuple[str, object]]:
    if dataclasses.is_dataclass(row):
        row = {field.name: getattr(row, field.name) for field in dataclasses.fields(row) if field.repr}
    for key, value in row.items():
        if isinstance(value, Mapping):
            yield from _cells(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _cell_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell_text, value))
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _html_row(tag: str, cells: list[str]) -> str:
    style = "text-align: left; white-space: pre-wrap"
    return "<tr>" + "".join(f'<{tag} style="{style}">{html.escape(each)}</{tag}>' for each in cells) + "</tr>"


class Tabular(ABC):
    """A result whose rows are mappings or dataclasses. A mapping within a row gives columns like `a.b`."""

    @abstractmethod
    def _rows(self) -> Iterable[object]: ...

    def _columns(self) -> Sequence[str]:
        """Those that come first, and that are there even when no row has them."""
        return ()

    def _caption(self) -> str:
        return ""

    def _flat(self) -> tuple[list[str], list[dict[str, object]]]:
        rows = [dict(_cells(row)) for row in self._rows()]
        return list(dict.fromkeys([*self._columns(), *(key for row in rows for key in row)])), rows

    def _grid(self) -> tuple[list[list[str]], str]:
        """The heading and the first rows as text, without the columns that are empty; and a note below."""
        columns, rows = self._flat()
        shown = rows[:_MOST_ROWS_SHOWN]
        columns = [key for key in columns if any(_cell_text(row.get(key)) for row in shown)]
        grid = [columns, *([_cell_text(row.get(key)) for key in columns] for row in shown)] if rows else []
        return grid, f"and {len(rows) - len(shown)} more rows" if len(rows) > len(shown) else ""

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a DataFrame. This alone needs pandas."""
        import pandas

        columns, rows = self._flat()
        return pandas.DataFrame(rows, columns=columns)

    def __repr__(self) -> str:
        grid, note = self._grid()
        grid = [[" ".join(cell.split()) for cell in row] for row in grid]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join(filter(None, [self._caption(), *lines, note])) or "no rows"

    def _repr_html_(self) -> str:
        grid, note = self._grid()
        rows = "".join(_html_row("td" if i else "th", row) for i, row in enumerate(grid))
        above, below = (f"<pre>{html.escape(text)}</pre>" if text else "" for text in (self._caption(), note))
        return f"{above}<table>{rows}</table>{below}"


class Table(Tabular, Sequence[Row]):
    """A list of rows, with `to_pandas()`."""

    def __init__(self, rows: Iterable[Row], caption: str = "", columns: Sequence[str] = ()) -> None:
        self._items = list(rows)
        self._heading = caption, columns

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Table[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | Table[Row]:
        if isinstance(index, slice):
            return Table(self._items[index], columns=self._columns())
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def _rows(self) -> Iterable[object]:
        return self._items

    def _caption(self) -> str:
        return self._heading[0]

    def _columns(self) -> Sequence[str]:
        return self._heading[1]
