"""Graphs through the command line: against NumPy on every target, and through NVIDIA's assembler."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

np = pytest.importorskip("numpy")
ml_dtypes = pytest.importorskip("ml_dtypes")

GRAPHS = sorted((Path(__file__).parents[3] / "corpora/graphs").glob("*.mlir"))
MATMUL = next(graph for graph in GRAPHS if graph.stem.endswith("matmul_bias_relu"))
SOFTMAX = next(graph for graph in GRAPHS if graph.stem.endswith("softmax"))
DYNAMIC = next(graph for graph in GRAPHS if graph.stem.endswith("dynamic_dim"))
each_graph = pytest.mark.parametrize("graph", GRAPHS, ids=lambda graph: graph.stem)


def dtype_of(element):
    if element == "bf16":
        return np.dtype(ml_dtypes.bfloat16)
    kind, bits = re.fullmatch(r"([a-z]+)(\d+)", element).groups()
    return np.dtype({"f": "float", "si": "int", "ui": "uint"}[kind] + bits)


def random_inputs(text):
    random = np.random.default_rng(1)
    inputs = {}
    for name, kind in re.findall(r"%(\w+): (?:tensor<)?([\w?]+)", text[: text.index("->")]):
        *extents, element = kind.split("x")
        shape = [37 if extent == "?" else int(extent) for extent in extents]
        values = random.normal(size=shape) if "f" in element else random.integers(-128, 128, size=shape)
        inputs[name] = np.asarray(values).astype(dtype_of(element))
    return inputs


def portable(array):
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


def fused(tirproof, graph, *flags):
    done = tirproof("fuse", graph, "--json", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def small_tiles(tirproof, graph):
    rank = len(fused(tirproof, graph, "--unchecked")["graphs"][0]["tile_sizes"])
    return ["--tile-size", 8] * rank + ["--reduction-tile-size", 16]


@each_graph
def test_becomes_one_proved_kernel(tirproof, graph):
    report = fused(tirproof, graph)
    assert (report["verdict"], report["kernels"]) == ("proved", 1)
    allocations = [line for line in report["program"].splitlines() if "alloc_buffer" in line]
    assert all('scope="local"' in line for line in allocations)


@each_graph
@pytest.mark.parametrize(
    ("target", "tiles"),
    [
        ("cpu", "default"),
        ("cpu", "small"),
        ("tile-sim", "default"),
        ("tile-sim", "small"),
        ("cuda-sim", "default"),
        ("cuda", "default"),
        ("cuda", "small"),
        ("tile", "default"),
        ("tile", "small"),
    ],
)
def test_matches_numpy(tirproof, graph, target, tiles, tmp_path):
    text = graph.read_text()
    inputs = random_inputs(text)
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", portable(array))
    flags = small_tiles(tirproof, graph) if tiles == "small" else []
    done = tirproof("run", graph, "--target", target, "--inputs", tmp_path, "--outputs", tmp_path, *flags)
    if re.search("CUDA (driver|device|Toolkit) is missing", done.stderr):
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stdout + done.stderr

    expected = eval(text.splitlines()[0].removeprefix("//"), {"np": np, "ml_dtypes": ml_dtypes}, inputs)
    for number, array in enumerate(expected if isinstance(expected, tuple) else [expected]):
        result = np.load(tmp_path / f"result{number}.npy")
        assert result.shape == array.shape
        np.testing.assert_allclose(result, portable(array), rtol=1e-5, atol=1e-5)


def test_printed_kernel_is_proved_again_and_gives_the_same_bytecode(tirproof, tmp_path):
    flags = ["--tile-size", 4, "--reduction-tile-size", 32]
    assert tirproof("fuse", SOFTMAX, *flags, "-o", tmp_path / "kernel.py").returncode == 0
    assert tirproof("prove", SOFTMAX, tmp_path / "kernel.py").stdout.startswith("proved")
    assert tirproof("emit", SOFTMAX, *flags, "--as", "tile", "-o", tmp_path / "direct").returncode == 0
    assert (
        tirproof("emit", tmp_path / "kernel.py", "--as", "tile", "-o", tmp_path / "printed").returncode == 0
    )
    assert (tmp_path / "direct").read_bytes() == (tmp_path / "printed").read_bytes()


def test_exact_keeps_the_order_of_a_sum(tirproof):
    assert fused(tirproof, SOFTMAX, "--reduction-tile-size", 16)["equivalence"] == "reassociated"
    assert fused(tirproof, SOFTMAX, "--reduction-tile-size", 16, "--exact")["equivalence"] == "exact"


@pytest.mark.parametrize("size", [0, -8, 48])
def test_reduction_tile_size_is_a_positive_power_of_two(tirproof, size):
    done = tirproof("fuse", SOFTMAX, f"--reduction-tile-size={size}")
    assert done.returncode == 2
    assert "--reduction-tile-size must be a positive power of two" in done.stderr


def test_bench_names_the_best_tile_sizes(tirproof):
    done = tirproof("bench", SOFTMAX, "--quick", "--threads", 1, "--json")
    assert done.returncode == 0, done.stderr
    kernels = [line for line in map(json.loads, done.stdout.splitlines()) if "proof_seconds" in line]
    assert len(kernels) >= 4
    assert [line for line in kernels if "best" in line.get("details", {})] == [
        min(kernels, key=lambda line: line["seconds"])
    ]


def test_missing_assembler_says_how_to_get_it(tirproof, tmp_path):
    environment = {**os.environ, "TIRPROOF_TILEIRAS": str(tmp_path / "absent")}
    done = tirproof("emit", SOFTMAX, "--as", "tile-cubin", "-o", tmp_path / "cubin", env=environment)
    assert done.returncode == 2
    assert "cuda-tileiras" in done.stderr


@pytest.fixture
def assemble(tirproof, tmp_path):
    def run(graph, arch):
        # The assembler must not take parts from a toolkit that CUDA_HOME names.
        environment = {**os.environ, "CUDA_HOME": "/usr/local/cuda"}
        done = tirproof(
            "emit", graph, "--as", "tile-cubin", "--arch", arch, "-o", tmp_path / "cubin", env=environment
        )
        if "tileiras was not found" in done.stderr and "CI" not in os.environ:
            pytest.skip("tileiras is not installed")
        assert done.returncode == 0, done.stderr
        return tmp_path / "cubin"

    return run


@each_graph
@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_assembles(assemble, graph, arch):
    assert assemble(graph, arch).read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_float16_matmul_uses_tensor_cores(assemble, arch):
    cubin = assemble(MATMUL, arch)
    installed = Path(os.environ.get("TIRPROOF_DEPS", MATMUL.parents[2] / ".deps")) / "tile/bin"
    disassembler = shutil.which("nvdisasm", path=installed) or shutil.which("nvdisasm")
    if not disassembler and "CI" not in os.environ:
        pytest.skip("nvdisasm is not installed")
    listing = subprocess.run([disassembler, cubin], capture_output=True, text=True, check=True).stdout
    assert re.search(r" (UTC)?HMMA", listing)


ELEMENTS = ["f16", "bf16", "f32", "f64", "i1", "si8", "si16", "si32", "si64", "ui8", "ui16", "ui32", "ui64"]


def every_op_on(element):
    """A graph with a result for each op that takes this type."""
    floats, tile, row = "f" in element, f"tensor<4x4x{element}>", f"tensor<4x1x{element}>"
    unary, binary, modes = (
        ["abs"],
        ["add", "sub", "mul", "div", "rem", "mod", "min", "max"],
        ["add", "mul", "avg"],
    )
    if floats:
        unary += [
            "neg",
            "ceil",
            "floor",
            "exp",
            "log",
            "sqrt",
            "rsqrt",
            "sin",
            "cos",
            "tan",
            "erf",
            "tanh_fwd",
        ]
        binary += ["atan2", "pow"]
    if element == "i1":
        unary, binary, modes = ["not"], ["and", "or"], []
    ops = [(f"{op} %a : {tile}", tile) for op in unary] + [(f"{op} %a, %b : {tile}", tile) for op in binary]
    ops += [
        (f"cmp %a {'olt' if floats else 'lt'} %b : {tile}", "tensor<4x4xi1>"),
        (f"splat %s : {tile}", tile),
    ]
    ops += [
        (f"convert %a : {tile} -> tensor<4x4x{to}>", f"tensor<4x4x{to}>") for to in ELEMENTS if to != element
    ]
    for mode in [*modes, "min", "max"]:
        ops.append((f"reduce(%a) <dimensions = [1], reduction_mode = <{mode}>> : {tile} -> {row}", row))
    if element != "i1":
        product = "tensor<4x4xsi32>" if element.endswith("i8") else tile
        ops.append((f"matmul(%a, %b) : ({tile}, {tile}) -> {product}", product))
    types = ", ".join(kind for _, kind in ops)
    body = "".join(f"%r{number} = {op}\n" for number, (op, _) in enumerate(ops))
    results = ", ".join(f"%r{number}" for number in range(len(ops)))
    signature = f"(%a: {tile}, %b: {tile}, %s: {element}) -> ({types})"
    return f"nv_tensor_ir.graph @every_op{signature} {{\n{body}results {results} : {types}\n}}"


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_op_assembles(assemble, element, tmp_path):
    (tmp_path / "graph.mlir").write_text(every_op_on(element))
    assemble(tmp_path / "graph.mlir", "sm_80")


# Too large to go through element by element, so the equations have to do it.
LARGE = {
    "sum of a concatenation": """
        (%a: tensor<9000x1xf32>, %b: tensor<9000x7000xf32>) -> tensor<9000x1xf32> {
        %c = concatenate %a, %b dimension = 1
            : (tensor<9000x1xf32>, tensor<9000x7000xf32>) -> tensor<9000x7001xf32>
        %y = reduce(%c) <dimensions = [1], reduction_mode = <add>>
            : tensor<9000x7001xf32> -> tensor<9000x1xf32>
        results %y : tensor<9000x1xf32> }""",
    "a conversion there and back": """
        (%a: tensor<?xf16>) -> tensor<?xf16> {
        %e = neg %a : tensor<?xf16>
        %wide = convert %e : tensor<?xf16> -> tensor<?xf32>
        %y = convert %wide : tensor<?xf32> -> tensor<?xf16>
        results %y : tensor<?xf16> }""",
    "two sums after a reshape": """
        (%a: tensor<2000x8000xf16>) -> tensor<1x1xf16> {
        %r = reshape %a : tensor<2000x8000xf16> -> tensor<4000x4000xf16>
        %s = reduce(%r) <dimensions = [0], reduction_mode = <add>>
            : tensor<4000x4000xf16> -> tensor<1x4000xf16>
        %y = reduce(%s) <dimensions = [1], reduction_mode = <add>> : tensor<1x4000xf16> -> tensor<1x1xf16>
        results %y : tensor<1x1xf16> }""",
}


@pytest.mark.parametrize("name", LARGE)
def test_large_graph_is_proved(tirproof, name, tmp_path):
    (tmp_path / "graph.mlir").write_text("nv_tensor_ir.graph @large" + LARGE[name])
    assert fused(tirproof, tmp_path / "graph.mlir")["verdict"] == "proved"


# The stand-in driver takes CUDA source for a cubin. This is the graph with a run-time extent, written for
# the documented parameters.
STAND_IN_ASSEMBLER = """#!/bin/sh
cat > "$3" <<'SOURCE'
extern "C" __global__ void dynamic_dim(
    float alpha,
    float* x,
    int rows,
    int stride,
    float* y,
    int same_rows,
    float* result,
    int result_rows) {
  if (blockDim.x != 1 || rows != same_rows || rows != result_rows) return;
  for (int i = blockIdx.x; i < rows; i += gridDim.x) {
    for (int j = 0; j < 24; ++j) result[i * 24 + j] = alpha * x[i * stride + j] + y[i * 24 + j];
  }
}
SOURCE
"""


@pytest.fixture
def device(stand_in, tmp_path):
    assembler = tmp_path / "tileiras"
    assembler.write_text(STAND_IN_ASSEMBLER)
    assembler.chmod(0o755)
    return {**stand_in, "TIRPROOF_TILEIRAS": str(assembler)}


def test_run_passes_extents_and_strides_to_the_device(tirproof, device, tmp_path):
    inputs = random_inputs(DYNAMIC.read_text())
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    done = tirproof(
        "run", DYNAMIC, "--target", "tile", "--inputs", tmp_path, "--outputs", tmp_path, env=device
    )
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_allclose(
        np.load(tmp_path / "result0.npy"), inputs["alpha"] * inputs["x"] + inputs["y"], atol=1e-6
    )


def test_bench_checks_a_device_before_it_times_it(tirproof, device):
    command = ["bench", DYNAMIC, "--target=tile", "--size=n=5", "--quick", "--filter=/fused", "--json"]
    kernel = json.loads(tirproof(*command, env=device).stdout.splitlines()[-1])
    assert (kernel["target"], kernel["verdict"], kernel["seconds"]) == (
        "tile",
        "proved",
        pytest.approx(0.004),
    )
    kernel = json.loads(tirproof(*command, env={**device, "STAND_IN_IDLE": "1"}).stdout.splitlines()[-1])
    assert (kernel["verdict"], kernel["seconds"]) == ("wrong", None)
