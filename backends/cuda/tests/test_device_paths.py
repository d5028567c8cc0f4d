"""`run`, `sweep` and `bench` against a stand-in for the driver, and with nothing installed."""

import json
import os

import numpy as np
import pytest

WORKLOADS = "corpora/workloads"
WMMA = [f"{WORKLOADS}/mm_relu_half/program.py", "--schedule", f"{WORKLOADS}/mm_relu_half/cuda/wmma.py"]
ADD = [f"{WORKLOADS}/add/program.py", "--schedule", f"{WORKLOADS}/add/cuda/vectorized.py"]
SOFTMAX = "corpora/cases/tuned-gpu/softmax-12x48-02/after.py"
NOTHING = {**os.environ, "TIRPROOF_CUDA_DRIVER": "/missing/libcuda.so.1", "TIRPROOF_CUDA_TOOLKIT": "/missing"}
SHARES_128_KIB = """
@T.prim_func
def main(A: T.Buffer((32, 1024), "float32"), B: T.Buffer((32, 1024), "float32")):
    S = T.alloc_buffer((32, 1024), "float32", scope="shared")
    for t in T.thread_binding(32, thread="threadIdx.x"):
        for i in range(1024):
            S[t, i] = A[t, i]
        for i in range(1024):
            B[t, i] = S[t, 1023 - i]
"""


def kernels_of(text):
    return {line["variant"]: line for line in map(json.loads, text.splitlines()) if "variant" in line}


def test_run_launches_with_dynamic_shared_memory(tirproof, stand_in, tmp_path):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 128, 128)).astype(np.float16)
    np.save(tmp_path / "A.npy", a)
    np.save(tmp_path / "B.npy", b)
    done = tirproof(
        "run", *WMMA, "--target", "cuda", "--inputs", tmp_path, "--outputs", tmp_path, env=stand_in
    )
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "C.npy"), np.maximum(a.astype(np.float32) @ b, 0))


def test_run_launches_several_kernels_in_order(tirproof, stand_in, tmp_path):
    x = np.random.default_rng(0).random((12, 48), np.float32)
    np.save(tmp_path / "X.npy", x)
    done = tirproof(
        "run", SOFTMAX, "--target", "cuda", "--inputs", tmp_path, "--outputs", tmp_path, env=stand_in
    )
    assert (done.returncode, done.stderr) == (0, "")
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.load(tmp_path / "T_softmax_norm.npy"), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        "cuInit",
        "cuDeviceGetName",
        "cuCtxSetCurrent",
        "cuMemAlloc",
        "cuMemcpyHtoD",
        "cuModuleLoadData",
        "cuModuleGetFunction",
        "cuLaunchKernel",
        "cuCtxSynchronize",
        "cuMemcpyDtoH",
    ],
)
def test_a_failed_call_is_named(tirproof, stand_in, tmp_path, call):
    done = tirproof(
        "run",
        SOFTMAX,
        "--target",
        "cuda",
        "--outputs",
        tmp_path / "out",
        env={**stand_in, "STAND_IN_FAIL": call},
    )
    assert done.returncode == 2
    assert call in done.stderr and "the stand-in refuses" in done.stderr and "leak" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_what_is_missing_is_named(tirproof, stand_in):
    for change, words in [
        ({"TIRPROOF_CUDA_DRIVER": "/missing/libcuda.so.1"}, "the CUDA driver is missing"),
        ({"STAND_IN_DEVICES": "0"}, "a CUDA device is missing"),
        ({"TIRPROOF_CUDA_TOOLKIT": "/missing"}, "the CUDA Toolkit is missing"),
    ]:
        done = tirproof("run", SOFTMAX, "--target", "cuda", env={**stand_in, **change})
        assert done.returncode == 2 and words in done.stderr


def test_sweep_runs_on_the_device_or_says_why_not(tirproof, stand_in, tmp_path):
    sweep = ["sweep", "matmul", "--target", "cuda", "--count", 4, "--json", "--out"]
    done = tirproof(*sweep, tmp_path / "none", env=NOTHING)
    assert done.returncode == 2 and "the CUDA driver is missing" in done.stderr
    assert tirproof(*sweep, tmp_path / "right", env=stand_in).returncode == 0
    idle = tirproof(*sweep, tmp_path / "idle", "--max-findings", 1, env={**stand_in, "STAND_IN_IDLE": "1"})
    assert idle.returncode == 1


def test_a_fault_costs_one_case_and_one_worker(tirproof, stand_in, tmp_path):
    sweep = ["sweep", "add", "transpose", "--target", "cuda", "--count", 6, "--jobs", 1, "--json"]
    faulty = {**stand_in, "STAND_IN_FAULT": "add_kernel", "STAND_IN_TRACE": "1"}
    done = tirproof(*sweep, "--max-alike", 0, "--out", tmp_path, env=faulty)
    cases = [json.loads(line) for line in (tmp_path / "sweep.jsonl").read_text().splitlines()[1:]]
    assert [case["workload"] for case in cases[:5]] == ["transpose", "add", "transpose", "add", "add"]
    assert [case.get("finding", case["ran_on"]) for case in cases] == [
        "cuda",
        "crash",
        "cuda",
        "crash",
        "crash",
        "",
    ]
    # One to look for the device, one for the first worker, and one after each fault.
    assert done.stderr.count("a new context") == 5

    found = json.loads(
        tirproof(*sweep, "--max-alike", 1, "--out", tmp_path, env=faulty).stdout.splitlines()[0]
    )
    assert "cuCtxSynchronize" in found["detail"]
    assert (found["shape"], found["steps"]) == ("1x1", ["bind"])
    assert tirproof("replay", found["case"], env=faulty).returncode == 1
    assert tirproof("replay", found["case"], env=stand_in).returncode == 0


def test_a_sweep_of_graphs_runs_on_the_device(tirproof, stand_in, tmp_path):
    sweep = ["sweep", "--graphs", "--target", "cuda", "--count", 2, "--json", "--out"]
    done = tirproof(*sweep, tmp_path / "none", env=NOTHING)
    assert done.returncode == 2 and "the CUDA driver is missing" in done.stderr
    assert tirproof(*sweep, tmp_path / "right", env=stand_in).returncode == 0
    idle = tirproof(*sweep, tmp_path / "idle", "--max-alike", 0, env={**stand_in, "STAND_IN_IDLE": "1"})
    assert idle.returncode == 1 and '"wrong-cuda"' in (tmp_path / "idle/sweep.jsonl").read_text()


def test_source_and_simulator_need_no_toolkit(tirproof, tmp_path):
    assert "__global__" in tirproof("emit", *ADD, "--as", "cuda", env=NOTHING).stdout
    assert tirproof("run", *ADD, "--target", "cuda-sim", env=NOTHING).returncode == 0
    done = tirproof("emit", *ADD, "--as", "cubin", "-o", tmp_path / "add.cubin", env=NOTHING)
    assert done.returncode == 2 and "the CUDA Toolkit is missing" in done.stderr


def test_bench_without_a_device_gives_no_time(tirproof):
    done = tirproof("bench", "add", "--quick", "--target", "cuda", "--json", env=NOTHING)
    assert done.returncode == 0
    kernel = kernels_of(done.stdout)["vectorized"]
    assert (kernel["verdict"], kernel["seconds"], kernel["bytes"]) == ("proved", None, 3 * 4 * 128 * 128)
    assert kernel["note"].startswith("not measured")
    assert (kernel["details"]["grid"], kernel["details"]["block"]) == ("16x1x1", "256x1x1")
    assert kernel["details"]["coalescing"] == 1 and "bank_conflicts" not in kernel["details"]


@pytest.mark.parametrize(
    ("workload", "baseline"), [("add", "device-copy"), ("bmm_relu", "cublas"), ("mm_relu_half", "cublas")]
)
def test_bench_checks_and_then_times(tirproof, stand_in, workload, baseline):
    done = tirproof("bench", workload, "--quick", "--target", "cuda", "--json", env=stand_in)
    assert (done.returncode, done.stderr) == (0, "")
    kernels = kernels_of(done.stdout)
    assert kernels[baseline]["baseline"] and len(kernels) == (4 if workload == "mm_relu_half" else 3)
    assert [kernel["seconds"] for kernel in kernels.values()] == pytest.approx([0.004] * len(kernels))


def test_flash_attention_is_proved_over_the_reals_checked_and_timed(tirproof, stand_in):
    done = tirproof("bench", "attention_half", "--quick", "--target", "cuda", "--json", env=stand_in)
    kernels = kernels_of(done.stdout)
    assert (done.returncode, kernels["flash"]["equivalence"]) == (0, "algebraic")
    # The stand-in takes 4 ms for each launch.
    seconds = {name: kernel["seconds"] for name, kernel in kernels.items()}
    assert seconds == pytest.approx({"naive": 0.024, "flash": 0.004, "cublas": 0.004})
    assert kernels["cublas"]["note"] == "the product alone"


def test_bench_does_not_time_a_wrong_kernel(tirproof, stand_in):
    done = tirproof(
        "bench", "add", "--quick", "--target", "cuda", "--json", env={**stand_in, "STAND_IN_IDLE": "1"}
    )
    kernel = kernels_of(done.stdout)["naive"]
    assert (done.returncode, kernel["verdict"], kernel["seconds"]) == (1, "wrong", None)


def test_an_architecture_outside_our_table_gets_its_limits_from_the_device_or_the_toolkit(
    tirproof, stand_in, tmp_path
):
    program = tmp_path / "big.py"
    program.write_text(SHARES_128_KIB)
    emit = ["emit", program, "--as", "cuda", "--arch", "sm_88"]
    new = {**stand_in, "STAND_IN_ARCH": "88"}
    assert tirproof("run", program, "--target", "cuda", env=new).returncode == 0
    assert tirproof(*emit, env=new).returncode == 0
    assert "sm_88 allows at most 101376" in tirproof(*emit, env={**new, "STAND_IN_DEVICES": "0"}).stderr
    assert '"sm_88" is no GPU architecture' in tirproof(*emit, env=NOTHING).stderr
