"""The guess for a product or a convolution is proved, suits its structure, and is right."""

import json
from pathlib import Path

import numpy as np
import pytest

import tirproof as api

SUITES = Path(__file__).parents[3] / "corpora/suites"


def nest(name, extents, kinds, statement, result=None):
    loops = ", ".join(extents)
    lines = [
        f"for {loops} in T.grid({', '.join(map(str, extents.values()))}):",
        f'    with T.sblock("{name}"):',
        f'        {", ".join("v" + loop for loop in extents)} = T.axis.remap("{kinds}", [{loops}])',
    ]
    if result:
        lines += ["        with T.init():", f"            {result} = T.float32(0)"]
        statement = f"{result} = {result} + {statement}"
    return [*lines, f"        {statement}"]


def program(params, body, temporaries=None):
    buffers = ", ".join(f"{name}: T.Buffer({shape})" for name, shape in params.items())
    allocations = [f"{name} = T.sblock_alloc_buffer({shape})" for name, shape in (temporaries or {}).items()]
    return f"@T.prim_func(s_tir=True)\ndef main({buffers}):\n" + "".join(
        f"    {x}\n" for x in allocations + body
    )


def product(m, n, k, a="vi, vk", b="vk, vj"):
    extents = {"vi": m, "vj": n, "vk": k}
    shapes = {name: tuple(extents[v] for v in index.split(", ")) for name, index in [("A", a), ("B", b)]}
    body = nest("product", {"i": m, "j": n, "k": k}, "SSR", f"A[{a}] * B[{b}]", "S[vi, vj]")
    body += nest("relu", {"i": m, "j": n}, "SS", "Y[vi, vj] = T.max(S[vi, vj] + D[vj], T.float32(0))")
    subscripts = f"{a},{b}->ij".replace("v", "").replace(", ", "")
    text = program(shapes | {"D": (n,), "Y": (m, n)}, body, {"S": (m, n)})
    return text, shapes | {"D": (n,)}, lambda x, w, d: np.maximum(np.einsum(subscripts, x, w) + d, 0)


def windows(image):
    return np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))


def channels_first(inputs, outputs, side):
    shapes = {"A": (inputs, side, side), "B": (outputs, inputs, 3, 3)}
    inside = f"1 <= vy and vy <= {side} and 1 <= vx and vx <= {side}"
    padding = f"P[vc, vy, vx] = T.if_then_else({inside}, A[vc, vy - 1, vx - 1], T.float32(0))"
    body = nest("pad", {"c": inputs, "y": side + 2, "x": side + 2}, "SSS", padding)
    loops = {"o": outputs, "y": side, "x": side, "c": inputs, "r": 3, "s": 3}
    body += nest("conv", loops, "SSSRRR", "P[vc, vy + vr, vx + vs] * B[vo, vc, vr, vs]", "Y[vo, vy, vx]")
    text = program(shapes | {"Y": (outputs, side, side)}, body, {"P": (inputs, side + 2, side + 2)})
    return text, shapes, lambda x, w: np.einsum("cyxrs,ocrs->oyx", windows(x), w)


def grouped(groups, size, length):
    channels = groups * size
    shapes = {"A": (length + 2, channels), "B": (3, size, channels)}
    term = f"A[vx + vr, vo // {size} * {size} + vc] * B[vr, vc, vo]"
    body = nest("conv", {"x": length, "o": channels, "r": 3, "c": size}, "SSRR", term, "Y[vx, vo]")

    def reference(x, w):
        taps = np.stack([x[r : r + length] for r in range(3)]).reshape(3, length, groups, size)
        return np.einsum("rxgc,rcgo->xgo", taps, w.reshape(3, size, groups, size)).reshape(length, channels)

    return program(shapes | {"Y": (length, channels)}, body), shapes, reference


CASES = {
    "tiles that do not divide": (product(61, 150, 300), "cache_read"),
    "a transposed second operand": (product(96, 64, 37, b="vj, vk"), "cache_read"),
    "a transposed first operand": (product(24, 64, 40, a="vk, vi"), "decompose_reduction"),
    "a sum longer than the caches": (product(8, 32, 40000), "decompose_reduction"),
    "a matrix times a vector": (product(1, 37, 1000, b="vj, vk"), "rfactor"),
    "a vector times a matrix": (product(1, 1100, 1030), "decompose_reduction"),
    "channels first": (channels_first(24, 32, 5), "cache_write"),
    "groups": (grouped(4, 8, 10), "cache_write"),
}


def guess(tirproof, tmp_path, *arguments):
    done = tirproof("tune", *arguments, "--seconds", 0, "--threads", 2, "-o", tmp_path / "schedule.py")
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    return (tmp_path / "schedule.py").read_text()


def run(tirproof, tmp_path, arrays, *arguments):
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    options = ["--schedule", tmp_path / "schedule.py", "--inputs", tmp_path, "-o", tmp_path / "out"]
    done = tirproof("run", *arguments, *options)
    assert done.returncode == 0, done.stderr
    return np.load(tmp_path / "out/Y.npy")


def integers(shapes):
    random = np.random.default_rng(0)
    return {name: random.integers(-3, 4, shape).astype("float32") for name, shape in shapes.items()}


@pytest.mark.parametrize("name", CASES)
def test_the_guess_computes_what_numpy_does(tirproof, tmp_path, name):
    (text, shapes, reference), step = CASES[name]
    (tmp_path / "program.py").write_text(text)
    script = guess(tirproof, tmp_path, tmp_path / "program.py")
    assert f"sch.{step}(" in script
    assert "sch.vectorize(" in script
    arrays = integers(shapes)
    np.testing.assert_array_equal(
        run(tirproof, tmp_path, arrays, tmp_path / "program.py"), reference(*arrays.values())
    )


def test_a_depthwise_convolution_needs_no_padded_copy(tirproof, tmp_path):
    workload = ["depthwise_conv2d", "--shape", "6x6x24x3x1x1"]
    assert "compute_inline" in guess(tirproof, tmp_path, *workload)
    arrays = integers({"X": (6, 6, 24), "F": (3, 3, 24)})
    expected = np.einsum("cyxrs,rsc->yxc", windows(arrays["X"].transpose(2, 0, 1)), arrays["F"])
    np.testing.assert_array_equal(run(tirproof, tmp_path, arrays, *workload), expected)


def test_a_convolution_skips_its_padding_but_not_an_infinite_weight(tirproof, tmp_path):
    workload = ["conv2d", "--shape", "1x5x5x16x144x3x1x1"]
    assert "skip_padding" in guess(tirproof, tmp_path, *workload)
    arrays = integers({"X": (1, 5, 5, 16), "F": (3, 3, 16, 144)})
    arrays["F"][0, 0, 3, 140] = np.inf
    expected = np.einsum("cyxrs,rsco->yxo", windows(arrays["X"][0].transpose(2, 0, 1)), arrays["F"])
    assert np.isnan(expected[0, 0, 140])
    np.testing.assert_array_equal(run(tirproof, tmp_path, arrays, *workload)[0], expected)


def test_constant_weights_are_taken_in_either_layout(tirproof, tmp_path):
    workload = ["linear", "--shape", "5x200x24"]
    script = guess(tirproof, tmp_path, *workload)
    arrays = integers({"X": (5, 24), "W": (200, 24)})
    expected = arrays["X"] @ arrays["W"].T
    np.testing.assert_array_equal(run(tirproof, tmp_path, arrays, *workload), expected)

    sch = api.Schedule(api.workload("linear").program("5x200x24"), checked=False)
    sch.apply(script)
    panels = sch.lay_out("W", arrays["W"])
    assert panels.ndim == 3
    assert panels.ctypes.data % 64 == 0
    np.testing.assert_array_equal(run(tirproof, tmp_path, arrays | {"W": panels}, *workload), expected)
    result = np.empty_like(expected)
    api.build(sch)(arrays["X"], panels, result)
    np.testing.assert_array_equal(result, expected)
    with pytest.raises(api.InputError, match="W"):
        sch.lay_out("W", arrays["W"].T)
    with pytest.raises(api.InputError, match="no buffer parameter called V"):
        sch.lay_out("V", arrays["W"])


@pytest.mark.parametrize(("cpu", "streams"), [("haswell", True), ("znver2", False)])
@pytest.mark.parametrize("rows", [1, 2])
def test_weights_that_are_read_once_are_streamed_as_suits_the_cpu(tirproof, tmp_path, rows, cpu, streams):
    workload = ["linear", "--shape", f"{rows}x1001x1300"]
    script = guess(tirproof, tmp_path, *workload, "--arch", cpu)
    assert ("(j // 8, k, j % 8,)" in script and '{"W": 16}' in script) == streams
    arrays = integers({"X": (rows, 1300), "W": (1001, 1300)})
    np.testing.assert_array_equal(run(tirproof, tmp_path, arrays, *workload), arrays["X"] @ arrays["W"].T)


def test_each_stored_schedule_is_proved_for_its_layer(tirproof):
    stored = set(SUITES.glob("*/*/*.py"))
    assert stored
    for suite in SUITES.glob("*/suite.json"):
        for layer in json.loads(suite.read_text())["layers"]:
            for script in suite.parent.glob(f"*/{layer['name']}.py"):
                stored.remove(script)
                task = [layer["workload"], "--shape", layer["shape"], "--schedule", script]
                done = tirproof("prove", *task, "--scheduler", "tirproof", "--lowering", "tirproof")
                assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    assert not stored, "these are named for no layer"
