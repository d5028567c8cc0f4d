"""Proves that a scheduled TensorIR program computes what the original does.

tirproof.assert_equivalent(before, after)
"""

from . import te
from ._analyses import Access, Dependence, Dependences, LoopFacts, check, deps
from ._bench import Benchmark, GateCheck, Timing, bench
from ._core import Block, InputError, Loop, Sample, Unsupported
from ._core import version as __version__
from ._judge import SizedProgram, judge
from ._kernel import Kernel, Library, build
from ._nodes import For, ForKind, IterVar, SBlock
from ._program import Program
from ._prove import assert_equivalent, prove
from ._report import Report, ReportTable, report
from ._schedule import Schedule
from ._sweep import Finding, Judgement, SweepResult, replay, sweep
from ._table import Table
from ._tune import Trial, Tuned, tune
from ._verdict import NotProved, Verdict
from ._workloads import Layer, Suite, Workload, suite, suites, workload, workloads

__all__ = [
    "Access",
    "Benchmark",
    "Block",
    "Dependence",
    "Dependences",
    "Finding",
    "For",
    "ForKind",
    "GateCheck",
    "InputError",
    "IterVar",
    "Judgement",
    "Kernel",
    "Layer",
    "Library",
    "Loop",
    "LoopFacts",
    "NotProved",
    "Program",
    "Report",
    "ReportTable",
    "SBlock",
    "Sample",
    "Schedule",
    "SizedProgram",
    "Suite",
    "SweepResult",
    "Table",
    "Timing",
    "Trial",
    "Tuned",
    "Unsupported",
    "Verdict",
    "Workload",
    "__version__",
    "assert_equivalent",
    "bench",
    "build",
    "check",
    "deps",
    "judge",
    "prove",
    "replay",
    "report",
    "suite",
    "suites",
    "sweep",
    "te",
    "tune",
    "workload",
    "workloads",
]
