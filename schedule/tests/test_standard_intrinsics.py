"""Scripts that name TVM's own tensor intrinsics, which are built in.

With TIRPROOF_LONG_TESTS=1, TVM applies each script with its definitions, and that result is proved too.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

PRODUCT = """from tvm.script import tirx as T
@T.prim_func(s_tir=True)
def main(A: T.Buffer({a_shape}, "{a}"), B: T.Buffer({b_shape}, "{b}"), C: T.Buffer((32, 32), "{c}")):
    for i, j, k in T.grid(32, 32, 64):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.{c}(0)
            C[vi, vj] = C[vi, vj] + T.cast(A[{a_index}], "{c}") * T.cast(B[{b_index}], "{c}")
"""

TILES = """
def tiles(side, depth, scopes):
    i, j, k = sch.get_loops("C")
    i, rows = sch.split(i, [None, side])
    j, columns = sch.split(j, [None, side])
    k, steps = sch.split(k, [None, depth])
    sch.reorder(i, j, k, rows, columns, steps)
    sch.bind(i, "blockIdx.x")
    sch.bind(j, "threadIdx.y")
    blocks = {}
    for number, key in enumerate(["load_a", "load_b"]):
        shared = sch.cache_read("C", number, "shared")
        blocks[key] = sch.cache_read("C", number, scopes[number])
        sch.compute_at(blocks[key], k)
        sch.compute_at(shared, k)
        _, y, x = sch.split(sch.fuse(*sch.get_loops(shared)[-2:]), [None, 32 // side, 32])
        sch.bind(y, "threadIdx.y")
        sch.bind(x, "threadIdx.x")
    blocks["store"] = sch.cache_write("C", 0, scopes[2])
    sch.reverse_compute_at(blocks["store"], j)
    blocks["init"] = sch.decompose_reduction("C", k)
    blocks["compute"] = sch.get_sblock("C_update")
    return blocks

def tensorize(blocks, names):
    for key, block in blocks.items():
        sch.tensorize(sch.get_loops(block)[-3 if key == "compute" else -2], names[key])
"""

MMA = (
    TILES
    + """
from tvm.s_tir.tensor_intrin import cuda
from tvm.s_tir.tensor_intrin.cuda import get_mma_intrin_group

def layout(rows, columns):
    inside = (
        cuda.shared_16x16_to_ldmatrix_32x8_layout if rows == columns
        else cuda.shared_16x32_to_ldmatrix_32x16_layout if rows == 16
        else cuda.shared_32x16_to_ldmatrix_32x16_layout
    )
    return lambda i, j: (i // rows, j // columns, *inside(i % rows, j % columns))

depth = 16 if IN == "float16" else 32
blocks = tiles(16, depth, ["warp"] * 3)
sch.transform_layout(blocks["load_a"], ("write", 0), layout(16, depth))
sch.transform_layout(blocks["load_b"], ("write", 0), layout(16, depth) if TRANS_B else layout(depth, 16))
sch.transform_layout(blocks["store"], ("read", 0), layout(16, 16))
names = get_mma_intrin_group("shared", "global", IN, OUT, TRANS_A, TRANS_B, False)
tensorize(blocks, names)
"""
)

WMMA = (
    "from tvm.s_tir.tensor_intrin.cuda import *"
    + TILES
    + """
names = get_wmma_intrin_group("shared", "global", IN, OUT, TRANS_B)
names["load_a"] = WMMA_LOAD_16x16x16_F16_A_INTRIN
tensorize(tiles(16, 16, ["wmma.matrix_a", "wmma.matrix_b", "wmma.accumulator"]), names)
"""
)

SIMDGROUP = (
    TILES
    + """
from tvm.s_tir.tensor_intrin.metal import get_simdgroup_intrin_group

blocks = tiles(8, 8, ["metal.simdgroup"] * 3)
if TRANS_B:
    sch.transform_layout(blocks["load_b"], ("write", 0), lambda i, j: (j, i))
tensorize(blocks, get_simdgroup_intrin_group("shared", "global", IN, trans_b=TRANS_B))
"""
)

DOT = """
from tvm.s_tir.tensor_intrin.{module} import {constant}

sch.cache_read("C", 1, "global")
sch.transform_layout("C", ("read", 1), lambda j, k: (j // {lanes}, k // 4, j % {lanes}, k % 4))
i, j, k = sch.get_loops("C")
j, lanes = sch.split(j, [None, {lanes}])
k, steps = sch.split(k, [None, 4])
sch.reorder(j, k, lanes, steps)
sch.decompose_reduction("C", k)
sch.tensorize(lanes, {constant})
"""

DP4A = """
from tvm.s_tir.tensor_intrin.dot_product_common import DP4A_U8S8S32_INTRIN

i, j, k = sch.get_loops("C")
k, steps = sch.split(k, [None, 4])
sch.bind(i, "blockIdx.x")
for number in (0, 1):
    sch.compute_at(sch.cache_read("C", number, "shared"), k)
sch.reverse_compute_at(sch.cache_write("C", 0, "local"), j)
sch.decompose_reduction("C", k)
sch.tensorize(steps, DP4A_U8S8S32_INTRIN)
"""


def packed(module, constant, lanes):
    return DOT.format(module=module, constant=constant, lanes=lanes)


@pytest.fixture
def judge(tirproof, tmp_path, without_tvm):
    def verdict_of(*arguments):
        done = tirproof("prove", tmp_path / "before.py", *arguments, "--json", env=without_tvm)
        assert done.stdout, done.stderr
        verdict = json.loads(done.stdout.splitlines()[0])
        return verdict["equivalence"] if verdict["verdict"] == "proved" else verdict["verdict"]

    def verdict(script, a, b, c, trans_a=False, trans_b=False):
        program = PRODUCT.format(
            a=a,
            b=b,
            c=c,
            a_shape=(64, 32) if trans_a else (32, 64),
            a_index="vk, vi" if trans_a else "vi, vk",
            b_shape=(32, 64) if trans_b else (64, 32),
            b_index="vj, vk" if trans_b else "vk, vj",
        )
        for name, value in {"IN": a, "OUT": c, "TRANS_A": trans_a, "TRANS_B": trans_b}.items():
            script = re.sub(rf"\b{name}\b", repr(value), script)
        (tmp_path / "before.py").write_text(program)
        (tmp_path / "schedule.py").write_text(script)
        ours = verdict_of("--schedule", tmp_path / "schedule.py")
        if os.environ.get("TIRPROOF_LONG_TESTS") == "1":
            import tvm

            schedule = tvm.s_tir.Schedule(tvm.script.from_source(program.partition("\n")[2]))
            exec(script, {"sch": schedule})
            (tmp_path / "after.py").write_text(schedule.mod.script())
            assert verdict_of(tmp_path / "after.py") == ours
        return ours

    return verdict


@pytest.mark.parametrize(
    ("factor", "total", "trans_a", "trans_b"),
    [
        ("float16", "float32", False, False),
        ("float16", "float32", False, True),
        ("float16", "float16", True, False),
        ("float16", "float16", True, True),
        ("int8", "int32", False, False),
        ("int8", "int32", False, True),
        ("float8_e4m3fn", "float32", False, True),
        ("float8_e5m2", "float32", False, False),
    ],
)
def test_ldmatrix_and_mma(judge, factor, total, trans_a, trans_b):
    expected = "exact" if total == "int32" else "reassociated"
    assert judge(MMA, factor, factor, total, trans_a, trans_b) == expected


def test_the_loops_of_an_intrinsic_outlive_their_flattening(judge, tmp_path, without_tvm, missing, sanitized):
    assert judge(MMA, "int8", "int8", "int32") == "exact"
    if sanitized:
        return
    if not shutil.which("valgrind"):
        missing("there is no valgrind")
    memcheck = ["valgrind", "--quiet", "--undef-value-errors=no", "--error-exitcode=9"]
    command = [*memcheck, os.environ["TIRPROOF"], "prove", "before.py", "--schedule", "schedule.py"]
    done = subprocess.run(command, cwd=tmp_path, env=without_tvm, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_load_that_fits_its_description_but_not_the_product_is_refuted(judge):
    script = MMA.replace("TRANS_B, False)\n", 'TRANS_B, False)\nnames["load_b"] = "mma_ldmatrix_f16_a"\n')
    assert judge(script, "float16", "float16", "float32") == "refuted"


def test_wmma_by_a_starred_import(judge):
    assert judge(WMMA, "float16", "float16", "float32", trans_b=True) == "reassociated"


@pytest.mark.parametrize("trans_b", [False, True])
def test_simdgroups(judge, trans_b):
    assert judge(SIMDGROUP, "float16", "float16", "float16", trans_b=trans_b) == "reassociated"


@pytest.mark.parametrize(
    ("script", "types", "expected"),
    [
        (packed("x86", "VNNI_DOT_16x4_INTRIN", 16), ("uint8", "int8", "int32"), "exact"),
        (packed("x86", "AVX512_DOT_16x4_INTRIN", 16), ("uint8", "int8", "int32"), "refuted"),
        (packed("arm_cpu", "ARM_DOT_4x4_i8_SDOT_INTRIN", 4), ("int8", "int8", "int32"), "exact"),
        (packed("arm_cpu", "ARM_DOT_4x4_u8_HDOT_INTRIN", 4), ("uint8", "uint8", "int32"), "exact"),
        (DP4A, ("uint8", "int8", "int32"), "exact"),
    ],
    ids=["vnni", "avx512", "sdot", "hdot", "dp4a"],
)
def test_dot_products(judge, script, types, expected):
    assert judge(script, *types, trans_b=True) == expected


M16N8K8 = """
i, j, k = sch.get_loops("C")
block, i, rows = sch.split(i, [None, 2, 16])
j, columns = sch.split(j, [None, 8])
k, steps = sch.split(k, [None, 8])
sch.reorder(k, i, j, rows, columns, steps)
sch.bind(block, "blockIdx.x")
sch.write_at(block, "C", 0, "m16n8k8.matrixC")
for number, matrix in enumerate("AB"):
    shared = sch.cache_read("C", number, "shared.dyn")
    fragment = sch.cache_read("C", number, "m16n8k8.matrix" + matrix)
    sch.compute_at(fragment, k)
    sch.compute_at(shared, k)
    sch.bind(sch.split(sch.fuse(*sch.get_loops(shared)[-2:]), [None, 32])[1], "threadIdx.x")
    sch.tensorize(sch.get_loops(fragment)[-2], f"mma_load_m16n8k8_f16_{matrix}_shared_dyn")
init = sch.decompose_reduction("C", k)
sch.tensorize(rows, "mma_sync_m16n8k8_f16f16f32")
"""


def test_the_fragments_of_m16n8k8_are_used_only_by_their_lanes(judge):
    whole = M16N8K8 + 'sch.tensorize(sch.get_loops(init)[-2], "mma_init_m16n8k8_f32")'
    assert judge(whole, "float16", "float16", "float32") == "reassociated"
    assert judge(M16N8K8, "float16", "float16", "float32") == "unknown"
