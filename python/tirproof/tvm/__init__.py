"""Proofs inside TVM's own tools. Importing this needs TVM; the rest of the package does not."""

from ._instrument import CheckPasses
from ._postproc import DropRefuted

__all__ = ["CheckPasses", "DropRefuted"]
