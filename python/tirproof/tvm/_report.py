"""What the gate found of a build."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Literal, TypeAlias
from xml.etree import ElementTree

from .._verdict import Verdict

Status: TypeAlias = Literal["proved", "refuted", "unknown", "not checked"]
_STATUSES: tuple[Status, ...] = ("proved", "refuted", "unknown", "not checked")


@dataclass
class Stage:
    """One stage of one function's build."""

    function: str
    stage: str
    verdict: Status
    # Those that change the function in this stage; where it is not checked, those that ran.
    passes: list[str]
    # Why it is not proved.
    reason: str | None = None
    # The reason that a waiver gives.
    waived: str | None = None

    @property
    def fails(self) -> bool:
        return self.verdict in ("refuted", "unknown") and self.waived is None

    def __str__(self) -> str:
        return f"{self.function}, {self.stage}: {self.verdict}" + (f": {self.reason}" if self.reason else "")


@dataclass(repr=False)
class Report:
    """True only if some function was checked, and nothing is refuted or unknown without a waiver."""

    tvm_version: str
    target: str
    stages: list[Stage] = field(default_factory=list)
    # By function, from its first form to its last.
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # TVM's own, with the recording of its passes, and ours.
    build_seconds: float = 0
    proof_seconds: float = 0

    @property
    def failures(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.fails]

    @property
    def verdict(self) -> Literal["proved", "refuted", "unknown", "waived"]:
        failed = {stage.verdict for stage in self.failures}
        if failed:
            return "refuted" if "refuted" in failed else "unknown"
        return "waived" if any(stage.waived for stage in self.stages) else "proved"

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = []
        for name in dict.fromkeys(stage.function for stage in self.stages):
            own = [stage for stage in self.stages if stage.function == name]
            lines.append(f"{name}  " + "; ".join(f"{stage.stage} {stage.verdict}" for stage in own))
            if name in self.verdicts:
                lines.append(textwrap.indent(str(self.verdicts[name]), "  "))
            for stage in own:
                if stage.reason and stage.reason not in lines[-1] and stage.stage != "code generation":
                    lines.append(f"  {stage.stage}: {stage.reason}")
                if stage.waived:
                    lines.append(f"  {stage.stage} is waived: {stage.waived}")
        later = next((stage for stage in self.stages if stage.stage == "code generation"), None)
        lines += ["", *([f"not checked in any function: {later.reason}"] if later else [])]
        lines += [f"warning: {warning}" for warning in self.warnings]
        counts = Counter(stage.verdict for stage in self.stages)
        lines.append(
            f"{self.verdict}: {len(self.verdicts)} functions in TVM {self.tvm_version}'s build "
            f"for {self.target}; stages: {', '.join(f'{counts[status]} {status}' for status in _STATUSES)}"
            f" ({self.proof_seconds:.1f} s)"
        )
        return "\n".join(lines)

    def to_json(self) -> str:
        return json.dumps(
            {
                "format": 1,
                "verdict": self.verdict,
                "tvm_version": self.tvm_version,
                "target": self.target,
                "stages": [asdict(stage) for stage in self.stages],
                "verdicts": {name: json.loads(verdict.to_json()) for name, verdict in self.verdicts.items()},
                "warnings": self.warnings,
                "build_seconds": self.build_seconds,
                "proof_seconds": self.proof_seconds,
            }
        )

    def to_junit(self) -> str:
        """As in `audit`, refuted is a failure and unknown an error. Waived and not checked are skipped."""
        suite = ElementTree.Element("testsuite", name="tirproof.tvm.compile", tests=str(len(self.stages)))
        for stage in self.stages:
            case = ElementTree.SubElement(suite, "testcase", classname=stage.function, name=stage.stage)
            if stage.fails:
                tag = "failure" if stage.verdict == "refuted" else "error"
                found = self.verdicts.get(stage.function)
                ElementTree.SubElement(case, tag, message=str(stage)).text = (
                    None if found is None else str(found)
                )
            elif stage.verdict != "proved":
                waived = f" (waived: {stage.waived})" if stage.waived else ""
                ElementTree.SubElement(case, "skipped", message=f"{stage}{waived}")
        for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(key, str(len(suite.findall(f"*/{tag}"))))
        ElementTree.indent(suite)
        # XML has no way to say most control characters.
        return (
            re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "\ufffd", ElementTree.tostring(suite, "unicode")) + "\n"
        )


class BuildNotProved(AssertionError):
    """A build has a stage that is refuted, or unknown where it had to be proved."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        lines = [str(stage) for stage in self.report.failures]
        for name in dict.fromkeys(stage.function for stage in self.report.failures):
            if self.report.verdicts.get(name) is not None and not self.report.verdicts[name]:
                lines.append(f"\n{name}  {self.report.verdicts[name]}")
        return "\n".join(lines)
