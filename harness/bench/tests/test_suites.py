"""Suites, the baselines that a workload declares, a user's scheduler, and the gate."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

CORPORA = Path(__file__).parents[3] / "corpora"
BRIEF = ["--quick", "--threads", "1", "--repetitions", "1", "--no-ceilings", "--json"]
REORDER = "i, j, k = sch.get_loops('product')\nsch.reorder(k, j)\n"
RIVALS = """import time
import numpy as np

def returning(a, b): return a @ b
def in_place(a, b, c): np.matmul(a, b, out=c)
def prepared(a, b, c):
    time.sleep(0.2)
    return lambda: np.matmul(a, b, out=c)
def slow(a, b):
    time.sleep(0.01)
    return a @ b
def scaled(a, b, scale=1.0): return a @ b * scale
def idle(a, b, c): pass
def declining(a, b): raise NotImplementedError("too small")
def raising(a, b): return {}["key"]
"""
GEMM = """#include <stdint.h>
void gemm(const float* a, const float* b, float* c, int64_t m, int64_t n, int64_t k, int threads) {
  for (int64_t i = 0; i < m * n && threads == 1; ++i) {
    c[i] = 0;
    for (int64_t p = 0; p < k; ++p) c[i] += a[i / n * k + p] * b[p * n + i % n];
  }
}
"""


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def by_variant(done):
    return {line["variant"]: line for line in lines(done) if "variant" in line}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def copy_of(name, folder, **changes):
    copy = shutil.copytree(CORPORA / "workloads" / name, folder / "my copy")
    described = json.loads((copy / "workload.json").read_text()) | changes
    write(copy / "workload.json", json.dumps({key: value for key, value in described.items() if value}))
    return copy


def suite_of(folder, *layers):
    layers = [dict(zip(("name", "workload", "shape"), layer, strict=True)) for layer in layers]
    text = json.dumps({"format": 1, "layers": layers}, indent=1)
    return write(folder / "net.json", "\ufeff" + text.replace("\n", "\r\n"))


def test_a_copy_keeps_its_baselines_and_gains_ones_own(tirproof, tmp_path):
    declared = {"numpy": "rivals.py:returning", "c": "libmine.so:gemm", "none": "rivals.py:declining"}
    copy = copy_of("matmul", tmp_path, baselines=declared)
    rivals = write(copy / "rivals.py", RIVALS)
    source = write(copy / "mine.c", GEMM)
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", copy / "libmine.so"], check=True)
    more = [
        f"--baseline={name}{rivals}:{function}"
        for name, function in [("", "in_place"), ("ahead=", "prepared"), ("", "idle"), ("also=", "scaled")]
    ]
    done = tirproof("bench", copy, "--shape", "5x7x3", "--filter", "/[^ptrv][^/]*$", *more, *BRIEF)
    found = by_variant(done)
    assert all(
        0 < found[name]["seconds"] < 0.2 for name in ("eigen", "numpy", "c", "in_place", "ahead", "also")
    )
    assert (found["none"]["seconds"], found["none"]["note"]) == (None, "too small")
    assert (done.returncode, found["idle"]["verdict"], found["idle"]["seconds"]) == (1, "wrong", None)


def test_a_workload_that_declares_nothing_is_still_timed(tirproof, tmp_path):
    done = tirproof(
        "bench",
        copy_of("matmul", tmp_path, operator=None),
        "--shape",
        "5x7x3",
        "--filter",
        "naive|eigen",
        *BRIEF,
    )
    assert (done.returncode, list(by_variant(done))) == (0, ["naive"])


def test_programs_of_one_name_are_kept_apart(tirproof, tmp_path):
    text = (CORPORA / "workloads/matmul/program.py").read_text().replace("128", "8")
    files = [write(tmp_path / "a.py", text), write(tmp_path / "b.py", text.replace("] * B", "] + B"))]
    schedule = write(tmp_path / "mine.py", REORDER)
    done = tirproof("bench", *files, "--schedule", schedule, "--against=naive", "--min-ratio=1e-9", *BRIEF)
    kernels = {(line["workload"], line["variant"]): line for line in lines(done) if "variant" in line}
    assert kernels["matmul", "mine"]["digest"] != kernels["matmul#2", "mine"]["digest"]
    assert [line["ratio"] for line in lines(done) if line.get("kind") == "gate"] == [
        kernels[name, "naive"]["seconds"] / kernels[name, "mine"]["seconds"]
        for name in ("matmul", "matmul#2")
    ]


@pytest.mark.parametrize("name", ["net.json", "my copy/program.py", "my copy/rivals.py"])
def test_junit_replaces_no_file_that_a_suite_leads_to(tirproof, tmp_path, name):
    write(copy_of("matmul", tmp_path, baselines={"numpy": "rivals.py:returning"}) / "rivals.py", RIVALS)
    suite = suite_of(tmp_path, ("only", "my copy", "5x7x3"))
    before = (tmp_path / name).read_bytes()
    done = tirproof("bench", "--suite", suite, "--junit", tmp_path / name, *BRIEF)
    assert (done.returncode, done.stdout, (tmp_path / name).read_bytes()) == (2, "", before)


def test_a_scheduler_that_declines_everything_does_not_pass(tirproof, tmp_path):
    scheduler = write(tmp_path / "mine.py", "def schedule(program): return None\n")
    done = tirproof("bench", "matmul", "--shape=5x7x3", "--scheduler", scheduler, "--filter=mine", *BRIEF)
    assert done.returncode == 3 and "declined every program" in done.stderr


def test_a_misnamed_operator_condemns_the_libraries_and_not_the_kernel(tirproof, tmp_path):
    copy = copy_of("mm_relu", tmp_path, operator={"name": "matmul"})
    schedule = write(tmp_path / "mine.py", REORDER)
    done = tirproof(
        "bench", copy, "--shape", "256x256x200", "--schedule", schedule, "--filter", "/(mine|eigen)$", *BRIEF
    )
    assert {name: line["verdict"] for name, line in by_variant(done).items()} == {
        "mine": "proved",
        "eigen": "wrong",
    }


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"operator": {"name": "matmul", "transposed": True}}, "(..., N, K)"),
        ({"operator": {"name": "gemm"}}, "conv2d, "),
        ({"operator": {"name": "matmul", "rellu": True}}, "no setting `rellu`"),
        ({"operator": {"name": "conv2d", "stride": 0}}, "`stride` is 0"),
        ({"baselines": {"mine": "absent.py:run"}}, "absent.py, which is no file"),
        ({"baselines": {"eigen": "rivals.py:slow"}}, "`eigen` is taken"),
        ({"baselines": {"mine": "rivals.py:absent"}}, "no function `absent`"),
        ({"baselines": {"mine": "rivals.py:raising"}}, "KeyError: 'key', at "),
        ({"baselines": {"mine": "workload.json:run"}}, "cannot load the baseline mine"),
    ],
)
def test_a_bad_declaration_is_named(tirproof, tmp_path, changes, words):
    copy = copy_of("matmul", tmp_path, **changes)
    write(copy / "rivals.py", RIVALS)
    done = tirproof("bench", copy, "--shape", "5x7x3", "--filter", "/(mine|eigen)$", *BRIEF)
    assert done.returncode == 2 and words in done.stderr


def test_a_library_that_cannot_load_says_what_to_install(tmp_path):
    built = Path(os.environ["TIRPROOF"])
    modules = shutil.copytree(
        built.parents[1] / "lib/tirproof", tmp_path / "lib/tirproof", ignore=shutil.ignore_patterns("o*")
    )
    write(modules / "onednn.so", "")
    (tmp_path / "bin").mkdir()
    command = [
        shutil.copy(built, tmp_path / "bin"),
        "bench",
        "add",
        "--shape=2x2",
        "--filter=eigen$|onednn",
        *BRIEF,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    [warning] = [line for line in done.stderr.splitlines() if "baseline" in line]
    assert done.returncode == 0 and "onednn is not loaded" in warning and "conda-forge onednn" in warning


def test_integers_have_their_own_unit_and_ceiling(tirproof):
    done = tirproof("bench", "int8_matmul", "--shape=4x4x8", "--filter=naive", *BRIEF[:-2], "--json")
    naive = by_variant(done)["naive"]
    assert (naive["unit"], naive["ceiling"]) == ("op", "int8")
    if "avx2" in Path("/proc/cpuinfo").read_text():
        assert [line["unit"] for line in lines(done) if line.get("name") == "int8"] == ["op"]


@pytest.mark.parametrize(("workload", "charged"), [("matmul", True), ("linear", False)])
def test_only_constant_weights_are_laid_out_for_free(tirproof, tmp_path, workload, charged):
    schedule = write(
        tmp_path / "turned.py", "sch.transform_layout('product', ('read', 1), lambda i, j: (j, i))\n"
    )
    done = tirproof("bench", workload, "--shape=5x7x3", "--schedule", schedule, "--filter=turned", *BRIEF)
    turned = by_variant(done)["turned"]
    assert turned["seconds"] and ("includes laying out" in turned.get("note", "")) == charged


def test_a_layer_has_its_stored_schedule_or_else_the_guess(tirproof, tmp_path):
    copy_of("matmul", tmp_path)
    suite = suite_of(tmp_path, ("up", "my copy", "5x7x3"), ("up_too", "linear", "5x7x3"))
    machine = lines(tirproof("bench", "--suite", suite, "--filter", "^up$", *BRIEF))[0]
    cpu = machine["llvm"].partition(" for ")[2].partition(",")[0]
    racing = "i, j, k = sch.get_loops('product')\nsch.parallel(k)\n"
    write(tmp_path / cpu / "up.py", racing)
    write(tmp_path / "nocona" / "up_too.py", racing)
    done = tirproof("bench", "--suite", suite, "--filter", "/tuned", *BRIEF)
    found = [(line["suite"], line["layer"], line["workload"], line["verdict"]) for line in lines(done)[1:]]
    assert found == [("net", "up", "my copy", "refuted"), ("net", "up_too", "linear", "proved")]
    done = tirproof("bench", "--suite", suite, "--filter", "^up_too$", *BRIEF)
    assert done.returncode == 0 and {line["layer"] for line in lines(done)[1:]} == {"up_too"}


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (("a", "add", "2x2"), "two layers"),
        (("../b", "add", "2x2"), "cannot name a layer"),
        (("b", "add", "2"), "MxN"),
        (("b", "sub", "2x2"), "the workloads are"),
    ],
)
def test_a_bad_layer_is_named(tirproof, tmp_path, layer, words):
    done = tirproof("bench", "--suite", suite_of(tmp_path, ("a", "add", "2x2"), layer), *BRIEF)
    assert done.returncode == 2 and "net.json: layer 2: " in done.stderr and words in done.stderr


def test_the_gate_fails_each_layer_that_a_scheduler_gets_wrong_or_leaves_out(tirproof, tmp_path):
    scheduler = write(
        tmp_path / "mine.py",
        """import tirproof

def schedule(program):
    if "(2, 3)" in program.script():
        return None
    sch = tirproof.Schedule(program)
    i, j, k = sch.get_loops("product")
    sch.parallel(k if "(4, 3)" in program.script() else i)
    return sch
""",
    )
    suite = suite_of(tmp_path, ("a<&", "matmul", "5x7x3"), ("b", "matmul", "2x7x3"), ("c", "matmul", "4x7x3"))
    rivals = write(tmp_path / "rivals.py", RIVALS)
    gate = [
        "--baseline",
        f"{rivals}:slow",
        "--against",
        "slow",
        "--min-ratio",
        "0.001",
        "--junit",
        tmp_path / "gate.xml",
    ]
    done = tirproof("bench", "--suite", suite, "--scheduler", scheduler, *gate, *BRIEF)
    cases = {
        case.get("name"): [each.tag for each in case]
        for case in ElementTree.parse(tmp_path / "gate.xml").getroot()
    }
    assert done.returncode == 1 and cases.pop("net/c/mine on 1 thread")
    assert cases == {"net/a<&/mine on 1 thread": [], "net/b/mine on 1 thread": ["error"]}


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--min-ratio=1e-9"], 0),
        (["--min-ratio=1e9"], 1),
        (["--min-mean=1e9"], 1),
        (["--min-ratio=1e-9", "--against=mkl"], 1),
        (["--min-ratio=0"], 2),
        (["--min-ratio=nan"], 2),
    ],
)
def test_the_gate_decides_the_exit_status(tirproof, flags, status):
    assert (
        tirproof("bench", "add", "--shape=2x2", "--filter=vectorized|eigen", *flags, *BRIEF).returncode
        == status
    )


def test_junit_replaces_no_input(tirproof, tmp_path):
    schedule = write(tmp_path / "mine.py", REORDER)
    done = tirproof(
        "bench", "matmul", "--shape=2x2x2", f"--schedule=ours={schedule}", "--junit", schedule, *BRIEF
    )
    assert (done.returncode, schedule.read_text()) == (2, REORDER)


def test_tvm_builds_the_same_program(tirproof, tmp_path):
    pytest.importorskip("tvm")
    schedule = write(
        tmp_path / "mine.py", REORDER + "sch.transform_layout('product', ('read', 1), lambda i, j: (j, i))\n"
    )
    done = tirproof(
        "bench",
        "linear",
        "--shape=5x7x3",
        "--schedule",
        schedule,
        "--filter=mine",
        "--against=tvm",
        "--min-ratio=1e-9",
        *BRIEF,
    )
    assert done.returncode == 0 and by_variant(done)["tvm-mine"]["seconds"] and lines(done)[0]["tvm"]
