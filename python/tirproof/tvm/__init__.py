"""Proofs inside TVM's own tools. Importing this needs TVM; the rest of the package does not."""

from ._gate import compile
from ._instrument import CheckPasses
from ._postproc import DropRefuted
from ._report import BuildNotProved, Report, Stage

__all__ = ["BuildNotProved", "CheckPasses", "DropRefuted", "Report", "Stage", "compile"]
