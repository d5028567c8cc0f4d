"""Views and vectors mean to the interpreter what they mean to TVM's build."""

import numpy as np
import pytest

tvm = pytest.importorskip("tvm")

HEAD = """@T.prim_func(s_tir=True)
def main(A: T.Buffer((8,)), B: T.Buffer((8,)), N: T.Buffer((8,), "int32")):
    """
MASKED = 'T.masked_store(B, A[T.Ramp(0, 1, 4)], T.Ramp(0, 1, 4), T.get_active_lane_mask("uint1x4", {}, {}))'
BODIES = [
    "B[1:8] = B[T.Ramp(0, 1, 7)]",
    "B[0:7:3] = A[T.Ramp(7, -2, 3)]",
    "B[0:3] = T.Shuffle([A[T.Ramp(4, 1, 4)], A[T.Ramp(0, 1, 4)]], [4, 5, 0])",
    "B[0:4] = T.Select(A[T.Ramp(0, 1, 4)] < A[T.Ramp(4, 1, 4)], A[N[T.Ramp(0, 1, 4)]], B[T.Ramp(1, 1, 4)])",
    MASKED.format("N[0]", "3"),
    MASKED.format("N[0] - N[1]", "2"),
    MASKED.format("N[0] - N[5]", "N[0] - N[2]"),
    "V = B.view(-1, 2); V[2, 0:2] = A[T.Ramp(0, 1, 2)]; B[0] = B[5]",
    'X = T.alloc_buffer((2,), "float32x3"); V = T.decl_buffer((6,), data=X.data); '
    "X[0] = A[T.Ramp(4, 1, 3)]; X[1] = A[T.Ramp(0, 1, 3)]; B[0] = V[4]",
    'X = T.alloc_buffer((8,)); V = T.decl_buffer((8,), "int32", data=X.data); '
    "X[0:8] = A[T.Ramp(0, 1, 8)]; N[0:8] = V[T.Ramp(0, 1, 8)]",
    "v: T.let[T.float32x4] = A[T.Ramp(0, 1, 4)]; A[0:4] = B[T.Ramp(0, 1, 4)]; B[0:4] = v",
]


@pytest.mark.parametrize("body", BODIES)
def test_same_results(tirproof, tmp_path, body):
    text = HEAD + body.replace("; ", "\n    ") + "\n"
    (tmp_path / "main.py").write_text(text)
    inputs = {
        "A": np.array([3, 1, 4, 1.5, 5, 0.5, 2, 6], "float32"),
        "B": np.arange(10, 18, dtype="float32"),
        "N": np.array([1, 2, 3, 3, 0, 5, 6, 7], "int32"),
    }
    for name, values in inputs.items():
        np.save(tmp_path / f"{name}.npy", values)
    outputs = tmp_path / "outputs"
    ran = tirproof(
        "run", tmp_path / "main.py", "--target", "interp", "--inputs", tmp_path, "--outputs", outputs
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr

    tensors = [tvm.runtime.tensor(values) for values in inputs.values()]
    tvm.compile(tvm.script.from_source(text), target="llvm")(*tensors)
    for (name, given), tensor in zip(inputs.items(), tensors, strict=True):
        saved = outputs / f"{name}.npy"
        np.testing.assert_array_equal(np.load(saved) if saved.exists() else given, tensor.numpy())
