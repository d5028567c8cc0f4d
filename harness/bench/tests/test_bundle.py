"""Bundles, built by the real nvcc and run against the stand-in for the driver."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

WORKLOADS = "corpora/workloads"
WMMA = [f"{WORKLOADS}/mm_relu_half/program.py", "--schedule", f"{WORKLOADS}/mm_relu_half/cuda/wmma.py"]

# The stand-in takes source for machine code. The runner is built once for a bundle.
NVCC = """#!/bin/sh
if [ "$3" = -fatbin ]; then cp "$4" "$6"; else [ -e build/runner ] || {real} "$@"; fi
"""

# In place of the assembled graph, for its documented parameters and its grid of six.
TILE_KERNEL = """
#include <cuda_fp16.h>
extern "C" __global__ void matmul_bias_relu(
    __half* x,
    __half* w,
    float* bias,
    float* result) {
  for (int i = blockIdx.x; i < 32 * 48 && blockDim.x == 1; i += 6) {
    float sum = bias[i % 48];
    for (int k = 0; k < 64; ++k) sum += (float)x[i / 48 * 64 + k] * (float)w[k * 48 + i % 48];
    result[i] = sum > 0 ? sum : 0;
  }
}
"""


@pytest.fixture
def nvcc(missing):
    return shutil.which("nvcc") or missing("nvcc is not installed")


@pytest.fixture
def run_bundle(nvcc, stand_in, sanitized, tmp_path):
    """Gives the exit status of run.sh, and the rows that are then saved."""
    if sanitized:
        pytest.skip("the bundle's own program cannot load a sanitized stand-in")
    toolkit = Path(stand_in["TIRPROOF_CUDA_TOOLKIT"])
    (toolkit / "bin").mkdir()
    (toolkit / "bin/nvcc").write_text(NVCC.format(real=nvcc))
    (toolkit / "bin/nvcc").chmod(0o755)
    paths = {"PATH": f"{toolkit}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(toolkit / "lib")}

    def run(bundle, **more):
        done = subprocess.run(
            [bundle / "run.sh"], env=stand_in | paths | more, capture_output=True, timeout=900
        )
        lines = map(json.loads, (bundle / "results.jsonl").read_text().splitlines())
        return done.returncode, {(row["workload"], row["variant"]): row for row in lines if "variant" in row}

    return run


def test_a_table_is_checked_timed_and_reported(tirproof, run_bundle, tmp_path):
    bundle = tmp_path / "bundle"
    wanted = "add/|bmm_relu/.*/(shared|cublas)"
    assert (
        tirproof("bench", "--target=cuda", "--quick", "--filter", wanted, "--bundle", bundle).returncode == 0
    )
    status, rows = run_bundle(bundle)
    products = [("bmm_relu", "shared-tiles"), ("bmm_relu", "cublas")]
    assert (status, list(rows)) == (
        0,
        [*products, ("add", "naive"), ("add", "vectorized"), ("add", "device-copy")],
    )
    assert [row["seconds"] for row in rows.values()] == pytest.approx([0.004] * 5)
    assert [row.get("verdict") for row in rows.values()] == ["proved", None, "proved", "proved", None]
    report = tirproof("report", bundle)
    assert report.returncode == 0 and "bmm_relu on cuda" in report.stdout and "stand-in" in report.stdout

    # The rows after a fault, or after a kernel that does not load, are still measured.
    status, rows = run_bundle(bundle, STAND_IN_FAULT="bmm_relu_kernel")
    assert (status, rows[products[0]]["verdict"], rows[products[0]]["seconds"]) == (1, "wrong", None)
    assert [row["seconds"] for row in rows.values()][1:] == pytest.approx([0.004] * 4)
    assert (bundle / "results.earlier").read_text().count('"proved"') == 3
    status, rows = run_bundle(bundle, STAND_IN_FAIL="cuModuleLoadData")
    assert (status, rows[products[0]]["verdict"], rows[products[1]]["seconds"]) == (2, "proved", 0.004)
    assert rows[products[0]]["note"].startswith("not measured: cuModuleLoadData")


def test_one_kernel_keeps_its_name_and_is_not_timed_if_wrong(tirproof, run_bundle, tmp_path):
    name = 'my "wmma" \\ $kernel??'
    assert tirproof("emit", *WMMA, "--as", "bundle", "-o", tmp_path / name).returncode == 0
    bundle = (tmp_path / name).rename(tmp_path / "moved")
    status, rows = run_bundle(bundle, STAND_IN_IDLE="1")
    assert (status, rows["mm_relu_half", name]["verdict"], rows["mm_relu_half", name]["seconds"]) == (
        1,
        "wrong",
        None,
    )
    status, rows = run_bundle(bundle)
    assert (status, rows["mm_relu_half", name]["verdict"], rows["mm_relu_half", name]["seconds"]) == (
        0,
        "proved",
        0.004,
    )
    assert run_bundle(bundle, STAND_IN_DEVICES="0") == (2, rows)


def test_an_element_between_the_samples_is_checked_against_an_earlier_row(tirproof, run_bundle, tmp_path):
    bundle = tmp_path / "bundle"
    command = [
        "bench",
        "add",
        "--shape=1024x512",
        "--target=cuda",
        "--filter=naive|vector",
        "--bundle",
        bundle,
    ]
    assert tirproof(*command).returncode == 0
    naive = next(bundle.glob("kernels/*naive.cu"))
    head, _, rest = naive.read_text().partition(") {\n")
    naive.write_text(f"{head}) {{\n  if (blockIdx.x == 7 && threadIdx.x == 9) return;\n{rest}")
    status, rows = run_bundle(bundle)
    assert (status, rows["add", "naive"]["verdict"], rows["add", "vectorized"]["verdict"]) == (
        1,
        "proved",
        "wrong",
    )
    assert "element 1801 of C" in rows["add", "vectorized"]["note"]


def test_a_graph_has_tile_kernels_too(tirproof, run_bundle, missing, tmp_path):
    bundle = tmp_path / "bundle"
    command = [
        "bench",
        "corpora/graphs/09_matmul_bias_relu.mlir",
        "--target=cuda",
        "--filter=/(fused|cublas)",
    ]
    assert tirproof(*command, "--bundle", bundle).returncode == 0
    cubin = next(bundle.glob("kernels/*.cubin"), None) or missing("tileiras is not installed")
    assert cubin.read_bytes().startswith(b"\x7fELF")
    cubin.write_text(TILE_KERNEL)
    assert run_bundle(bundle)[0] == 0
    rows = [json.loads(line) for line in (bundle / "results.jsonl").read_text().splitlines()]
    timed = [(row["target"], row["variant"]) for row in rows if row.get("seconds")]
    assert timed == [("cuda", "fused"), ("cuda", "cublas"), ("tile", "fused"), ("tile", "cublas")]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_top_rungs_build(tirproof, nvcc, tmp_path, arch):
    command = [
        "bench",
        "mm_relu_half",
        "attention_half",
        "--filter=warp-tiles|wmma|flash",
        "--quick",
        "--target=cuda",
        "--arch",
        arch,
        "--bundle",
        tmp_path,
    ]
    assert tirproof(*command).returncode == 0
    subprocess.run([tmp_path / "run.sh", "build"], check=True, timeout=900)
    assert len(list(tmp_path.glob("build/*.fatbin"))) == len(list(tmp_path.glob("kernels/*.cu"))) == 3
