"""A command's inputs, which it takes as files."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ._pickled import write_function
from ._program import Program, Scheduled, Scriptable
from ._schedule import Schedule
from ._workloads import Workload

Location: TypeAlias = str | os.PathLike[str]


class Files:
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
        return with_name(
            name, self.text(f"{value.trace}\n" if isinstance(value, Schedule) else value, "schedule")
        )

    def function(self, name: str, value: Location | Callable[..., Any], role: str) -> str:
        if not callable(value):
            return with_name(name, os.fspath(value))
        own_name = getattr(value, "__name__", "")
        path = write_function(value, role, self._path("tirproof_pickled"))
        return with_name(name or (own_name if own_name.isidentifier() else role), f"{path}:{role}")


def with_name(name: str, file: str) -> str:
    return f"{name}={file}" if name else file
