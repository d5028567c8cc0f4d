"""The file of a build's assumptions and waivers."""

from __future__ import annotations

import os
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from .. import _core

STAGES = ("fusion", "scheduling", "lowering")
# For each kind of entry, the keys that it must have, and the choices of those that it may have.
_REQUIRED = {"assume": ("function", "that", "reason"), "waive": ("function", "reason")}
_OPTIONAL = {"assume": {}, "waive": {"stage": STAGES, "verdict": ("unknown", "refuted")}}


@dataclass
class Entry:
    kind: str
    place: str
    keys: dict[str, str]
    used: bool = False

    def names(self, function: str) -> bool:
        return fnmatchcase(function, self.keys["function"])


@dataclass
class Policy:
    entries: list[Entry] = field(default_factory=list)

    @staticmethod
    def read(path: str | os.PathLike[str]) -> Policy:
        name = os.fspath(path)
        try:
            tables = tomllib.loads(_core.Source.of_file(os.fsencode(path)).text())
        except tomllib.TOMLDecodeError as error:
            raise _core.InputError(f"{name}: {error}") from None
        entries = []
        for kind, items in tables.items():
            if kind not in _REQUIRED or not isinstance(items, list):
                raise _core.InputError(f"{name}: `{kind}` must be [[assume]] or [[waive]]")
            for number, keys in enumerate(items, 1):
                place = f"{name}: [[{kind}]] number {number}"
                _require_keys(kind, keys, place)
                entries.append(Entry(kind, place, keys))
        return Policy(entries)

    def assumptions(self, function: str, first: _core.Form) -> list[str]:
        found = [
            entry
            for entry in self.entries
            if entry.kind == "assume" and entry.names(function) and first.has_names_of(entry.keys["that"])
        ]
        for entry in found:
            entry.used = True
        return [entry.keys["that"] for entry in found]

    def waiver(self, function: str, stage: str, verdict: str) -> str | None:
        """A waiver covers one verdict, so a function waived as unknown still fails once it is refuted."""
        for entry in self.entries:
            wanted = (entry.keys.get("stage", stage), entry.keys.get("verdict", "unknown"))
            if entry.kind == "waive" and entry.names(function) and wanted == (stage, verdict):
                entry.used = True
                return entry.keys["reason"]
        return None

    def unused(self) -> list[str]:
        return [f"{entry.place} applies to nothing" for entry in self.entries if not entry.used]


def _require_keys(kind: str, keys: Any, place: str) -> None:
    if not isinstance(keys, dict):
        raise _core.InputError(f"{place} must be a table")
    required, optional = _REQUIRED[kind], _OPTIONAL[kind]
    for key, value in keys.items():
        if key not in (*required, *optional):
            raise _core.InputError(f"{place} has `{key}`; the keys are: {', '.join([*required, *optional])}")
        if key in optional and value not in optional[key]:
            raise _core.InputError(f"{place}: `{key}` must be one of: {', '.join(optional[key])}")
    for key in required:
        if not isinstance(keys.get(key), str) or not keys[key].strip():
            raise _core.InputError(f"{place} needs `{key}`, as text")
