"""A command's inputs, which it takes as files."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from ._pickled import write_function
from ._program import Program, Scheduled, Scriptable
from ._workloads import Workload

Location: TypeAlias = str | os.PathLike[str]


class Traced(Protocol):
    """A schedule, ours or TVM's."""

    @property
    def trace(self) -> object: ...


class Files:
    """Gives the program, as files, what a caller holds as objects."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._count = 0
        self._defaults: Counter[str] = Counter()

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

    def schedule(self, name: str, value: Location | Traced) -> str:
        given = value if isinstance(value, str | os.PathLike) else f"{value.trace}\n"
        return self._named(name, self.text(given, "schedule"), "schedule")

    def after(self, name: str, value: Location | Scriptable | Scheduled) -> str:
        return self._named(name, self.program(value, "after"), "after")

    def function(self, name: str, value: Location | Callable[..., Any], role: str) -> str:
        if not callable(value):
            return self._named(name, os.fspath(value), role)
        own_name = getattr(value, "__name__", "")
        path = write_function(value, role, self._path("tirproof_pickled"))
        return self._named(name, f"{path}:{role}", own_name if own_name.isidentifier() else role)

    def _named(self, name: str, file: str, default: str) -> str:
        """The program names a caller's file after itself, but ours have paths that mean nothing."""
        if not name and self._folder in Path(file).parents:
            self._defaults[default] += 1
            name = default if self._defaults[default] == 1 else f"{default}-{self._defaults[default]}"
        return f"{name}={file}" if name else file
