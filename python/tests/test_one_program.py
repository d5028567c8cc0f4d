"""Workloads, `check`, `deps`, `Schedule.get`, and the checks of a kernel's call."""

import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tirproof
from tirproof import te
from tirproof._command import run

ROOT = Path(__file__).parents[2]
CARRIED = ROOT / "corpora/cases/course/carried-dependence-kept/before.py"


@pytest.fixture(scope="module")
def matmul():
    return tirproof.workload("matmul")


def test_a_workload_gives_its_program_at_any_shape(matmul):
    assert matmul.sizes == ("M", "N", "K") and matmul in tirproof.workloads()
    wanted = matmul.program("5x7x3").script()
    assert "T.Buffer((5, 3)" in wanted and matmul.program((5, 7, 3)).script() == wanted
    assert matmul.program({"K": 3, "N": 7, "M": 5}).script() == wanted
    assert matmul.program({}).script() == tirproof.Program(matmul.folder / "program.py").script()
    assert pickle.loads(pickle.dumps(matmul.program("5x7x3"))).script() == wanted
    for shape, message in [((5, 7), "MxNxK"), ({"L": 1}, "no size `L`"), ((), "MxNxK")]:
        with pytest.raises(tirproof.InputError, match=message):
            matmul.program(shape)
    trace = matmul.schedule("packed", "13x70x9")
    assert "split" in trace and tirproof.prove(
        matmul.program("13x70x9"), schedule=trace, scheduler="tirproof"
    )


def test_ones_own_workload_and_the_suites(matmul, tmp_path):
    mine = tirproof.workload(shutil.copytree(matmul.folder, tmp_path / "my own"))
    assert (mine.name, mine.schedules) == ("my own", matmul.schedules)
    assert "bert" in list(tirproof.suites().to_pandas()["name"])
    layer = tirproof.suite("bert").layers[0]
    assert layer.program().script() == tirproof.workload(layer.workload).program(layer.shape).script()
    with pytest.raises(tirproof.InputError, match="not a workload"):
        tirproof.workload("bert")


def test_check_agrees_with_the_command(matmul):
    broken = ROOT / "corpora/cases/course/carried-dependence-broken/before.py"
    verdict = tirproof.check(broken)
    assert (verdict.verdict, verdict.fault, bool(verdict)) == ("refuted", "label", False)
    assert verdict.untruths == run("check", broken, json=True).records[0]["untruths"]
    assert list(verdict.to_pandas()["fault"]) == ["label"]
    assert tirproof.check(matmul.program())
    race = 'sch.parallel(sch.get_loops("product")[2])'
    assert tirproof.check(matmul.program(), schedule=race).fault == "race"


def test_deps_has_typed_tables():
    found = tirproof.deps(CARRIED)
    assert [(each.kind, each.carried_by, each.distance) for each in found.dependences] == [
        ("flow", "y", [1, 0]),
        ("flow", "x", [0, 1]),
    ]
    assert [(loop.name, loop.parallel) for loop in found.loops] == [("y", False), ("x", False)]
    assert list(found.accesses.to_pandas()["stride"]) == [1, 1, 1]
    assert list(found.to_pandas()["source"]) == ["relax", "relax"]
    assert "relax (line 12) -&gt; relax" in found._repr_html_()
    with pytest.raises(tirproof.Unsupported, match="mystery"):
        tirproof.deps('@T.prim_func\ndef f(A: T.Buffer((4,), "float32")):\n    A[0] = T.mystery(A[1])\n')


def test_get_reads_as_tvms_does(matmul):
    tvm = pytest.importorskip("tvm")

    def facts(sch):
        block = sch.get_sblock("product")
        i, j, _ = sch.get_loops(block)
        tiles = sch.sample_perfect_tile(j, n=2, decision=[3, 4])
        sch.vectorize(sch.split(j, tiles)[1])
        sch.parallel(i)
        sch.annotate(i, "note", 7)
        node = sch.get(block)
        return [
            [int(sch.get(tile)) for tile in tiles],
            [(it.min.value, int(it.extent), int(it.kind)) for it in map(sch.get, sch.get_loops(block))],
            int(sch.get(i).annotations["note"]),
            node.name_hint,
            [(it.var.name, it.iter_type == it.CommReduce, int(it.dom.extent)) for it in node.iter_vars],
            [
                (it.source.name, str(it.source.dtype), it.source.scope(), int(it.region[0].extent))
                for it in [*node.reads, *node.writes]
            ],
            [int(extent) for extent in node.reads[0].source.shape],
        ]

    program = matmul.program("8x12x4")
    assert facts(tirproof.Schedule(program)) == facts(
        tvm.s_tir.Schedule(tvm.script.from_source(program.script()))
    )


def doubler(dtype):
    a = te.placeholder((te.var("n"),), dtype, name="A")
    return tirproof.build(te.create_prim_func([a, te.compute(a.shape, lambda i: a[i] + a[i], name="B")]))


def test_a_call_is_checked_whatever_calls_came_before():
    kernel = doubler("float32")
    a, b = np.arange(8, dtype="float32"), np.zeros(8, "float32")
    misaligned = np.zeros(33, "uint8")[1:].view("float32")
    misaligned[:] = a
    frozen = np.broadcast_to(b, (8,))
    for _ in range(2):
        for given in [a, a.astype(">f4"), a.repeat(2)[::2], a[::-1].copy()[::-1], misaligned]:
            b[:] = 0
            kernel(given, b)
            assert list(b) == list(2 * a)
        kernel(a[:4], a[4:].copy())
        for arguments, cause in [
            ((a, b[:4]), "B must be"),
            ((a.view("int32"), b), "A must be float32"),
            ((a.astype("complex64"), b), "complex64"),
            ((a[None], b), "A must be"),
            ((a[:0], b[:0]), "at least 1"),
            ((a, b.astype(">f4")), "B is written"),
            ((a, frozen), "B is written"),
            ((a, misaligned), "B is written"),
            ((b[:4], b[3:7]), "may not overlap A"),
        ]:
            with pytest.raises(tirproof.InputError, match=cause):
                kernel(*arguments)
        with pytest.raises(TypeError, match="A must be a NumPy array, but is list"):
            kernel(list(a), b)
    kernel(a[:4], a[4:])
    assert list(a) == [0, 1, 2, 3, 0, 2, 4, 6]


def test_a_kernel_takes_no_scalar_that_would_change():
    kernel = tirproof.build(
        '@T.prim_func\ndef f(B: T.Buffer((1,), "float32"), s: T.int32, c: T.float32):\n'
        '    B[0] = T.Cast("float32", s) * c\n'
    )
    b = np.zeros(1, "float32")
    for whole in (3, 3.0, np.int64(3), np.array(3)):
        kernel(b, whole, 0.5)
        assert b[0] == 1.5
    for other in (2.7, np.int64(2**40 + 1)):
        with pytest.raises(tirproof.InputError, match=f"s is int32, which cannot hold {other}"):
            kernel(b, other, 1)
    with pytest.raises(TypeError, match="c must be a number, but is NoneType"):
        kernel(b, 1, None)


def test_a_kernel_takes_bfloat16_and_scalars():
    a = np.arange(4).astype(ml_dtypes.bfloat16)
    b = np.empty_like(a)
    doubler("bfloat16")(a, b)
    assert list(b) == [0, 2, 4, 6]
    fill = tirproof.build("""
@T.prim_func
def fill(a: T.handle, n: T.int32, x: T.float32):
    A = T.match_buffer(a, (n,), "float32")
    for i in range(n):
        A[i] = x
""")
    out = np.zeros(3, "float32")
    fill(out, 3, 1.5)
    assert list(out) == [1.5] * 3
    with pytest.raises(tirproof.InputError, match=r"of shape \(4\)"):
        fill(out, 4, 1.5)
