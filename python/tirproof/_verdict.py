"""What a proof concludes."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from . import _core
from ._table import Tabular

Fault: TypeAlias = Literal["value", "bounds", "race", "uninitialized", "label", "region"]

_COLOURS = {"proved": "#2f9e6e", "refuted": "#c0392b", "unknown": "#d9941a"}


class Verdict(Tabular):
    """The keys of `prove --json` or `check --json` as attributes, None where they do not apply.

    It is true only if proved. Its rows are its functions.
    """

    def __init__(self, proof: _core.Proof | _core.Analysis) -> None:
        self._json = proof.json().rstrip("\n")
        self._text = proof.text().rstrip("\n")
        keys = json.loads(self._json)
        self.format: int = keys["format"]
        self.verdict: Literal["proved", "refuted", "unknown"] = keys["verdict"]
        self.subject: Literal["pair", "replay", "tvm"] | None = keys.get("subject")
        self.tvm_version: str | None = keys.get("tvm_version")
        self.seconds: float = keys["seconds"]
        self.assumptions: list[str] = keys["assumptions"]
        self.warnings: list[str] = keys.get("warnings", [])
        self.functions: list[dict[str, Any]] = keys["functions"]
        self.equivalence: Literal["exact", "reassociated", "algebraic"] | None = keys.get("equivalence")
        self.fault: Fault | None = keys.get("fault")
        self.in_: Literal["before", "after"] | None = keys.get("in")
        self.counterexample: dict[str, Any] | None = keys.get("counterexample")
        self.other_faults: list[dict[str, Any]] | None = keys.get("other_faults")
        self.untruths: list[dict[str, Any]] | None = keys.get("untruths")
        self.step: int | None = keys.get("step")
        self.step_text: str | None = keys.get("step_text")
        self.step_diff: str | None = keys.get("step_diff")
        self.step_line: int | None = keys.get("step_line")
        self.reason: str | None = keys.get("reason")
        self.doubt: str | None = keys.get("doubt")
        self.tvm_build: dict[str, Any] | None = keys.get("tvm_build")
        self.form: str | None = keys.get("form")
        self.not_checked: list[str] | None = keys.get("not_checked")
        self.pass_: str | None = keys.get("pass")
        self.passes: list[str] | None = keys.get("passes")
        self.pass_diff: str | None = keys.get("pass_diff")
        # These are keywords, so under their own names only getattr reaches them.
        vars(self).update({"in": self.in_, "pass": self.pass_})

    def to_json(self) -> str:
        return self._json

    def _rows(self) -> Iterable[object]:
        return self.functions

    def _columns(self) -> list[str]:
        return ["name", "verdict", "equivalence", "fault", "reason", "seconds"]

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        style = f"border-left: 4px solid {_COLOURS[self.verdict]}; padding: .4em .8em"
        return f'<pre style="{style}">{html.escape(self._text)}</pre>'


class NotProved(AssertionError):
    """A program was refuted, or left unknown, where it had to be proved."""

    def __init__(self, verdict: Verdict, context: str = "") -> None:
        super().__init__(verdict, context)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"{self.args[1]}\n{self.verdict}".lstrip("\n")
