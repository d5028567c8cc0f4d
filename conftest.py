"""Fixtures for every folder's Python tests. $TIRPROOF names the program, if it is not build/bin/tirproof."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
PROGRAM = Path(os.environ.get("TIRPROOF", ROOT / "build/bin/tirproof")).resolve()

os.environ["TIRPROOF"] = str(PROGRAM)
os.environ.setdefault("TIRPROOF_PYTHON", sys.executable)
sys.path.insert(0, str(PROGRAM.parent.parent / "python"))


@pytest.fixture(scope="session")
def sanitized():
    """Whether the program was built with the address sanitizer."""
    return b"__asan_init" in PROGRAM.read_bytes()


@pytest.fixture(scope="session")
def tirproof():
    """Runs the program from the repository's root, and returns the finished process."""

    def run(*arguments, timeout=600, **options):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=timeout, **options)

    return run


@pytest.fixture
def without_tvm():
    """An environment in which the program finds no TVM."""
    return os.environ | {"TIRPROOF_PYTHON": os.devnull}


@pytest.fixture(scope="session")
def missing():
    """Skips the test for want of a tool. CI installs the tools, so there it fails."""
    return pytest.fail if "CI" in os.environ else pytest.skip


@pytest.fixture
def typeset(tmp_path, missing):
    """Has pdflatex set some LaTeX in an article, and fails if it stops or anything sticks out."""
    if not shutil.which("pdflatex"):
        missing("there is no pdflatex")

    def run(text, options="twocolumn", packages="booktabs,graphicx"):
        preamble = rf"\documentclass[{options}]{{article}}\usepackage{{{packages}}}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{text}\n\\end{{document}}\n")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace").stdout
        assert "Output written" in log, log[-2000:]
        assert re.findall(".*(?:Overfull|Float too large|multiply.defined).*", log) == []

    return run


@pytest.fixture
def stand_in(tmp_path, missing):
    """The environment in which the stand-in is the driver and the toolkit."""
    library = PROGRAM.parent.parent / "lib/stand_in_cuda.so"
    if not library.exists():
        missing("the stand-in driver is built only where the CUDA Toolkit's headers are")
    folder = tmp_path / "toolkit/lib"
    folder.mkdir(parents=True)
    for name in ["libcuda.so.1", "libnvrtc.so", "libcublas.so", "libcublas.so.12", "libcublas.so.13"]:
        (folder / name).symlink_to(library)
    return {
        **os.environ,
        "TIRPROOF_CUDA_DRIVER": str(folder / "libcuda.so.1"),
        "TIRPROOF_CUDA_TOOLKIT": str(folder.parent),
    }
