"""Proves that a scheduled TensorIR program computes what the original does.

tirproof.assert_equivalent(before, after)
"""

from . import te
from ._core import Block, InputError, Loop, Sample, Unsupported
from ._core import version as __version__
from ._kernel import Kernel, Library, build
from ._program import Program
from ._prove import assert_equivalent, prove
from ._report import Report, ReportTable, report
from ._schedule import Schedule
from ._table import Table
from ._verdict import NotProved, Verdict

__all__ = [
    "Block",
    "InputError",
    "Kernel",
    "Library",
    "Loop",
    "NotProved",
    "Program",
    "Report",
    "ReportTable",
    "Sample",
    "Schedule",
    "Table",
    "Unsupported",
    "Verdict",
    "__version__",
    "assert_equivalent",
    "build",
    "prove",
    "report",
    "te",
]
