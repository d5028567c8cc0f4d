"""What the tests of the CUDA and the Tile back ends share."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def stand_in(tmp_path):
    """The environment in which the stand-in is the driver and the toolkit."""
    library = Path(os.environ["TIRPROOF"]).parent.parent / "lib/stand_in_cuda.so"
    if not library.exists():
        pytest.skip("the stand-in driver is built only where the CUDA Toolkit's headers are")
    folder = tmp_path / "toolkit/lib"
    folder.mkdir(parents=True)
    for name in ["libcuda.so.1", "libnvrtc.so", "libcublas.so"]:
        (folder / name).symlink_to(library)
    return {
        **os.environ,
        "TIRPROOF_CUDA_DRIVER": str(folder / "libcuda.so.1"),
        "TIRPROOF_CUDA_TOOLKIT": str(folder.parent),
    }
