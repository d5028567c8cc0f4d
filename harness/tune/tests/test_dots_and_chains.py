"""The tuner's guesses for products of narrow types and for attention, run on real data beside NumPy."""

from pathlib import Path

import numpy as np
import pytest

HAS_BFLOAT16_DOT = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


@pytest.fixture
def guess(tirproof, without_tvm, tmp_path):
    """Gives the guessed schedule, what the tuner says of it, and the one result of running it on `inputs`."""

    def run(*program, tune=(), **inputs):
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
        tuned = tirproof("tune", *program, "--seconds", 0, "--threads", 2, *tune, env=without_tvm)
        assert tuned.returncode == 0 and "warning" not in tuned.stderr, tuned.stderr
        (tmp_path / "schedule.py").write_text(tuned.stdout)
        arguments = ["--schedule", tmp_path / "schedule.py", "--inputs", tmp_path, "-o", tmp_path / "out"]
        ran = tirproof("run", *program, *arguments, env=without_tvm)
        assert ran.returncode == 0, ran.stderr
        (result,) = (tmp_path / "out").glob("*.npy")
        return tuned.stdout, tuned.stderr, np.load(result)

    return run


@pytest.mark.parametrize(
    ("workload", "names", "left", "shape"),
    [
        ("linear_uint8", "XW", np.uint8, (7, 35, 70)),  # W is laid out ahead, with padding.
        ("int8_matmul", "AB", np.int8, (24, 32, 128)),  # B is packed.
        ("int8_matmul", "AB", np.int8, (1, 8, 262)),  # The lanes run along the sum.
    ],
)
def test_products_of_bytes_go_a_word_at_a_time(guess, workload, names, left, shape):
    m, n, k = shape
    random = np.random.default_rng(1)
    a = random.integers(0, 256, (m, k)).astype(left)
    b = random.integers(-128, 128, (n, k)).astype(np.int8)
    schedule, verdict, result = guess(
        workload, "--shape", f"{m}x{n}x{k}", **dict(zip(names, (a, b), strict=True))
    )
    assert "proved: exact" in verdict and "split(k, factors=[None, 4])" in schedule
    np.testing.assert_array_equal(result, a.astype(np.int32) @ b.astype(np.int32).T)


def stage(name, axes, cell, value, init=None):
    """An axis in capitals is reduced."""
    extents = ", ".join(str({"h": 4, "i": 32, "j": 20, "d": 8, "r": 3}[axis]) for axis in axes.lower())
    loops = ", ".join(f"{axis}0" for axis in axes.lower())
    kinds = "".join("R" if axis.isupper() else "S" for axis in axes)
    start = f"with T.init():\n                {cell} = {init}" if init is not None else ""
    return f"""
    for {loops} in T.grid({extents}):
        with T.sblock("{name}"):
            {", ".join(axes.lower())} = T.axis.remap("{kinds}", [{loops}])
            {start}
            {cell} = {value}"""


def test_a_convolution_takes_its_words_from_the_channels(guess, tmp_path):
    term = "T.Cast('int32', X[d, j + r]) * T.Cast('int32', W[i, d, r])"
    (tmp_path / "program.py").write_text(
        """@T.prim_func(s_tir=True)
def main(X: T.Buffer((8, 22), "int8"), W: T.Buffer((32, 8, 3), "int8"), Y: T.Buffer((32, 20), "int32")):"""
        + stage("a", "ijDR", "Y[i, j]", f"Y[i, j] + {term}", 0)
    )
    random = np.random.default_rng(1)
    x, w = (random.integers(-128, 128, shape, np.int8) for shape in [(8, 22), (32, 8, 3)])
    schedule, _, result = guess(tmp_path / "program.py", X=x, W=w)
    assert "split(d0, factors=[None, 4])" in schedule
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int32), 3, axis=1)
    np.testing.assert_array_equal(result, np.einsum("djr,idr->ij", windows, w.astype(np.int32)))


@pytest.mark.parametrize("exact", [False, True])
def test_bfloat16_uses_its_instruction_unless_the_proof_must_be_exact(guess, exact):
    schedule, verdict, _ = guess("mm_relu_bfloat16", "--shape", "8x32x33", tune=["--exact"] * exact)
    flushes = HAS_BFLOAT16_DOT and not exact
    assert ("dot_product" in schedule) == flushes
    assert ("proved: exact" in verdict) != flushes


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_attention_is_fused_and_exact(guess):
    q, k, v = np.random.default_rng(1).standard_normal((3, 2, 70, 16), np.float32)
    schedule, verdict, result = guess("attention", "--shape", "2x70x16", Q=q, K=k, V=v)
    assert "proved: exact" in verdict and "compute_at(scores" in schedule
    np.testing.assert_allclose(result, softmax(q @ k.mT / 4) @ v, atol=1e-5)


def test_a_chain_is_found_by_its_structure(guess, tmp_path):
    """The heads are not outermost and share their keys, there is a mask, and the division comes last."""
    (tmp_path / "program.py").write_text(
        """@T.prim_func(s_tir=True)
def main(A: T.Buffer((32, 4, 8)), B: T.Buffer((20, 2, 8)), M: T.Buffer((32, 20)), Z: T.Buffer((32, 4, 8))):
    S = T.sblock_alloc_buffer((4, 32, 20))
    E = T.sblock_alloc_buffer((4, 32, 20))
    N = T.sblock_alloc_buffer((4, 32))
    U = T.sblock_alloc_buffer((32, 4, 8))"""
        + stage("a", "hijD", "S[h, i, j]", "S[h, i, j] + A[i, h, d] * B[j, h // 2, d]", 0)
        + stage("b", "hij", "E[h, i, j]", "T.exp(S[h, i, j] + M[i, j])")
        + stage("c", "hiJ", "N[h, i]", "N[h, i] + E[h, i, j]", 0)
        + stage("e", "ihdJ", "U[i, h, d]", "U[i, h, d] + E[h, i, j] * B[j, h // 2, d]", 0)
        + stage("f", "ihd", "Z[i, h, d]", "U[i, h, d] / N[h, i]")
    )
    random = np.random.default_rng(1)
    a, b, mask = (random.random(shape, np.float32) for shape in [(32, 4, 8), (20, 2, 8), (32, 20)])
    schedule, verdict, result = guess(tmp_path / "program.py", A=a, B=b, M=mask)
    assert "proved: exact" in verdict and "compute_at(a," in schedule and "M_local" in schedule
    keys = b.repeat(2, axis=1).swapaxes(0, 1)
    expected = softmax(a.swapaxes(0, 1) @ keys.mT + mask) @ keys
    np.testing.assert_allclose(result, expected.swapaxes(0, 1), atol=1e-5)
