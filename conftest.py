"""Fixtures for every folder's Python tests. $TIRPROOF names the program, if it is not build/bin/tirproof."""

import os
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
