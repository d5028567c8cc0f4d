"""Sweeps of a user's scheduler and of a user's workload."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]

TILES = """import tirproof
from widths import WIDTH


def schedule(program):
    print("scheduling")
    sch = tirproof.Schedule(program, checked=CHECKED)
    i, j, k = sch.get_loops("product")
    sch.parallel(sch.split(i, [None, 4])[0])
    j0, j1 = sch.split(j, [None, WIDTH], disable_predication=sch.extent(j) > WIDTH)
    sch.reorder(k, j1)
    return sch
"""

UNRULY = """import ctypes, os, random, sys
import tirproof

def start(program):
    sch = tirproof.Schedule(program, checked=False)
    return sch, *sch.get_loops("product")

def raises(program):
    sch, i, j, k = start(program)
    print("so far so good")
    return [sch][sch.extent(j) // 5]

def crashes(program):
    sch, i, j, k = start(program)
    return ctypes.string_at(0) if sch.extent(i) > 6 else sch

def exits(program):
    os._exit(0)

def hangs(program):
    while True:
        pass

def junk(program):
    return 3

def declines(program):
    return None

def ignores(program):
    return tirproof.workload("add").program("40x40")

def second_is_wrong(program):
    sch, i, j, k = start(program)
    wrong = sch.copy()
    wrong.parallel(k)
    return [sch, wrong]

def transposes(program):
    sch, i, j, k = start(program)
    sch.transform_layout("product", ("read", 1), lambda k, j: (j, k))
    return sch

def transposes_and_races(program):
    sch = transposes(program)
    sch.parallel(sch.get_loops("product")[2])
    return sch

def samples(program, seed):
    sch, i, j, k = start(program)
    sch.parallel(random.choice([i, j, k]) if seed % 2 else i)
    return sch
"""


@pytest.fixture(autouse=True)
def _package():
    pytest.importorskip("tirproof._core")


@pytest.fixture
def sweep(tirproof, tmp_path):
    """Gives the saved findings and the summary."""

    def run(*arguments, status=1, count=12, out="out"):
        done = tirproof("sweep", *arguments, "--count", count, "--json", "--jobs", 1, "-o", tmp_path / out)
        assert done.returncode == status, done.stdout + done.stderr
        *found, summary = map(json.loads, done.stdout.splitlines())
        return found, summary

    return run


def cases(folder):
    lines = map(json.loads, (folder / "sweep.jsonl").read_text().splitlines())
    return [line for line in lines if line["kind"] == "sweep-case"]


def tiles(folder, checked=False):
    folder.mkdir(exist_ok=True)
    (folder / "widths.py").write_text("WIDTH = 8\n")
    (folder / "mine.py").write_text(TILES.replace("CHECKED", str(checked)), "utf-8-sig", newline="\r\n")
    return folder / "mine.py"


@pytest.fixture
def unruly(tmp_path):
    (tmp_path / "unruly.py").write_text(UNRULY)
    return lambda name: ["matmul", "--scheduler", f"{tmp_path}/unruly.py:{name}"]


@pytest.mark.parametrize("checked", [False, True])
def test_a_wrong_step_is_shrunk_and_named(sweep, tmp_path, checked):
    (found,), summary = sweep("matmul", "--scheduler", tiles(tmp_path, checked))
    assert (found["finding"], found["shape"], found["steps"]) == ("wrong-schedule", "1x9x1", ["split"])
    assert (found["step"], found["step_place"]) == (3, "mine.py:10")
    assert found["step_text"] == "sch.split(loop=j, factors=[None, 8], disable_predication=True)"
    wrong = [
        n > 8 and n % 8 != 0 for n in (int(case["shape"].split("x")[1]) for case in cases(tmp_path / "out"))
    ]
    assert (summary["findings"], summary["proved"]) == (sum(wrong), wrong.count(False))


def test_the_printed_replay_fails_until_the_scheduler_is_mended(tirproof, tmp_path):
    mine, out = tiles(tmp_path / "my scheduler's"), tmp_path / "my out"
    arguments = ["sweep", "matmul", "--scheduler", mine, "--count", 12, "-o", out]
    *_, command = (line for line in tirproof(*arguments).stdout.splitlines() if "tirproof replay" in line)
    _, *replay = shlex.split(command)
    assert tirproof(*replay).returncode == 1
    assert "1 refuted" in tirproof("audit", out / "findings").stdout

    mine.write_text(TILES.replace("CHECKED", "True").replace("> WIDTH", "% WIDTH == 0"))
    done = tirproof(*replay)
    assert done.returncode == 0 and done.stdout.startswith("passed: matmul 1x9x1 is proved")
    assert "give another --out" in tirproof(*arguments).stderr

    # A case by itself executes nothing.
    mine.write_text("raise SystemExit")
    done = tirproof("replay", out)
    assert (
        done.returncode == 1 and "(mine.py:10)" in done.stdout and "this is the saved result" in done.stdout
    )


def test_a_changed_sibling_is_another_scheduler(sweep, tirproof, tmp_path):
    arguments = ["matmul", "--scheduler", tiles(tmp_path), "--shape", "2x16x2"]
    sweep(*arguments, count=1, status=0)
    (tmp_path / "widths.py").write_text("WIDTH = 7\n")
    assert "give another --out" in tirproof("sweep", *arguments, "-o", tmp_path / "out").stderr


@pytest.mark.parametrize(
    ("name", "finding", "shape", "words"),
    [
        (
            "raises",
            "scheduler-error",
            "1x5x1",
            "unruly.py:11  return [sch][sch.extent(j) // 5]\nit printed:\n  so",
        ),
        ("crashes", "scheduler-crash", "7x1x1", "(Segmentation fault)\nunruly.py:15 "),
        ("exits", "scheduler-crash", "1x1x1", "exited with 0"),
        ("junk", "scheduler-error", "1x1x1", "must return a schedule"),
        ("ignores", "wrong-schedule", "1x1x1", "does not take the program's arguments"),
        ("second_is_wrong", "wrong-schedule", "1x1x2", "broken by step 1 (unruly.py:36)"),
        ("transposes_and_races", "wrong-schedule", "1x1x2", "broken by step 2 (unruly.py:46)"),
        ("samples", "wrong-schedule", "1x1x2", "sch.parallel(loop=k)"),
    ],
)
def test_an_unruly_scheduler_costs_one_case(sweep, unruly, name, finding, shape, words):
    count = 24 if name == "samples" else 3
    (found,), summary = sweep(
        *unruly(name), "--shape", "1..9x1..9x1..4" if count > 3 else "1,7x1,5x1,2,3", count=count
    )
    assert (found["finding"], found["shape"], summary["cases"]) == (finding, shape, count)
    assert words in found["detail"]


def test_a_hang_names_its_line(sweep, unruly):
    (found,), _ = sweep(*unruly("hangs"), "--shape", "1x1x1", "--timeout", 1, count=1)
    assert found["finding"] == "scheduler-hang" and "unruly.py:2" in found["detail"]


def test_a_new_layout_of_a_parameter_is_no_finding(sweep, unruly):
    assert sweep(*unruly("transposes"), "--shape", "3x2,3x2,3", status=0, count=4)[1]["proved"] == 4


def test_a_sweep_that_tests_nothing_does_not_pass(sweep, tirproof, unruly, tmp_path):
    assert sweep(*unruly("declines"), status=3, count=2)[1]["declined"] == 2
    assert 'errors="1"' in (tmp_path / "out/sweep.xml").read_text()
    assert tirproof("report", tmp_path / "out", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import absent_module", "mine.py:1  import absent_module"),
        ("def other(program): pass", "defines no function `schedule(program)`"),
        ("def schedule(program, target): pass", "'target'"),
        ("def schedule(:", "mine.py, line 1"),
    ],
)
def test_a_file_that_cannot_be_used_is_an_error(tirproof, tmp_path, text, cause):
    (tmp_path / "mine.py").write_text(text)
    done = tirproof("sweep", "add", "--scheduler", tmp_path / "mine.py")
    assert done.returncode == 2 and cause in done.stderr


BY_TVM = f"""import sys, types
# The intrinsics take seconds to define, and these targets use none.
import tvm
sys.modules["tvm.s_tir.tensor_intrin"] = types.ModuleType("none")
sys.path.append({str(ROOT / "corpora/schedulers")!r})
import design_space, dlight_rules

def schedule(program, seed):
    if "relax" in program.script():
        sch = tvm.s_tir.Schedule(program)
        y, x = sch.get_loops(sch.get_child_blocks(sch.get_sblock("root"))[0])
        sch.annotate(y, "note", 1)
        sch.reorder(x, y)
        return sch
    return [dlight_rules.schedule(program), dlight_rules.cpu(program), *design_space.schedule(program, seed)]
"""


def test_dlight_a_design_space_and_a_wrong_schedule_of_tvms(sweep, tmp_path):
    pytest.importorskip("tvm")
    (tmp_path / "by_tvm.py").write_text(BY_TVM)
    carried = ROOT / "corpora/cases/course/carried-dependence-broken/before.py"
    scheduler = ["--scheduler", tmp_path / "by_tvm.py", "--size", "N=2..12", "--size", "K=2..12"]
    (found,), summary = sweep("corpora/sweep/gemv", carried, *scheduler, count=5)
    gemv = summary["workloads"]["gemv"]
    assert gemv["proved"] == gemv["cases"] > 0
    assert (found["workload"], found["steps"], found["step"]) == ("before", ["reorder"], 2)
    assert found["step_place"] == "by_tvm.py:13"


@pytest.fixture
def workload(tmp_path):
    """A copy of one of ours, with more in its workload.json."""

    def copy(name, **keys):
        folder = shutil.copytree(ROOT / "corpora/workloads" / name, tmp_path / "my workload")
        json_file = folder / "workload.json"
        json_file.write_text(json.dumps(json.loads(json_file.read_text()) | keys))
        return folder

    return copy


def shapes(folder):
    return [tuple(map(int, case["shape"].split("x"))) for case in cases(folder)]


def test_a_workload_is_swept_at_the_sizes_that_it_and_the_flags_allow(sweep, workload, tmp_path):
    folder = workload("matmul", ranges={"M": "2,4", "K": "16..48:16"})
    sweep(folder, "--size", "M=3", status=0)
    m, n, k = map(set, zip(*shapes(tmp_path / "out"), strict=True))
    assert m == {3} and len(n) > 5 and len(k) > 1 and k <= {16, 32, 48}


def test_sizes_that_make_no_program_are_passed_over(sweep, workload, tmp_path):
    _, summary = sweep(workload("max_pool"), "--size", "R=3", "--size", "H=1..4", status=0)
    assert summary["invalid_shapes"]["my workload"] > 0
    assert all(height >= 3 and width >= 3 for _, height, width, *_ in shapes(tmp_path / "out"))


def test_a_size_that_must_be_a_multiple_is_one(sweep, tirproof, tmp_path):
    sweep("gemv_int4", "--size", "N=1..2", status=0, count=6)
    lengths = {k for _, k in shapes(tmp_path / "out")}
    assert len(lengths) > 2 and all(k % 128 == 0 for k in lengths)
    done = tirproof("sweep", "gemv_int4", "--shape", "2x200")
    assert done.returncode == 2 and "before any schedule" in done.stderr


def test_a_program_unlike_its_numpy_reference_is_a_finding(sweep, tirproof, workload):
    folder = workload("matmul")
    (folder / "reference.py").write_text("def reference(a, b):\n    return a @ b\n")
    sweep(folder, status=0, count=5, out="right")
    right = (folder / "program.py").read_text()
    (folder / "program.py").write_text(right.replace("T.grid(M, N, K)", "T.grid(M, N, min(K, 4))"))
    (found, *_), _ = sweep(folder, "--max-alike", 1)
    assert (found["finding"], found["shape"], found["steps"]) == ("wrong-program", "1x1x5", [])
    (folder / "program.py").write_text(right)
    assert tirproof("replay", found["case"]).returncode == 1
    assert tirproof("replay", found["case"], "--workload", folder).returncode == 0


LIBRARY = """
void product(const float* a, const float* b, float* c, long m, long n, long k) {
  for (long i = 0; i < m * n; ++i) {
    c[i] = 0;
    for (long t = 0; t < k; ++t) c[i] += a[i / n * k + t] * b[t * n + i % n];
  }
}
void upper(const float* a, const float* b, float* c, long m, long n, long k) {
  product(a, b, c, m, n, k);
  if (m > 2) c[2 * n] += 1;
}
"""


def test_a_reference_in_a_library(sweep, tirproof, workload, tmp_path):
    folder = workload("matmul", reference="reference.so:product")
    (folder / "reference.c").write_text(LIBRARY)
    subprocess.run(
        [os.environ.get("CC", "cc"), "-shared", "-fPIC", "reference.c", "-o", "reference.so"],
        cwd=folder,
        check=True,
    )
    sweep(folder, status=0, count=5, out="right")
    json_file = folder / "workload.json"
    json_file.write_text(json_file.read_text().replace(":product", ":upper"))
    (found,), _ = sweep(folder, "--max-alike", 1, count=5)
    assert (found["finding"], found["shape"]) == ("wrong-program", "3x1x1")
    assert "give --workload" in tirproof("replay", found["case"]).stderr


@pytest.mark.parametrize(
    ("keys", "flags", "cause"),
    [
        ({"sizes": ["M", "L"]}, [], "no line such as `L = 128`"),
        ({"ranges": {"L": "1..4"}}, [], "none of the sizes"),
        ({"ranges": {"K": [1, 4]}}, [], 'as "1..64" or "1,64"'),
        ({"reference": "absent.so:f"}, [], "cannot load the reference"),
        ({}, ["--size", "K=9..3"], "`9..3` is empty"),
        ({}, ["--size", "K=1-9"], "`1-9` is no range"),
        ({}, ["--shape", "4x4"], "whose sizes are MxNxK"),
    ],
)
def test_a_bad_workload_or_range_is_an_error(tirproof, workload, keys, flags, cause):
    done = tirproof("sweep", workload("matmul", **keys), *flags)
    assert done.returncode == 2 and cause in done.stderr


def test_the_summary_fits_on_a_screen(tirproof):
    done = tirproof("sweep", "--count", 60, "--target", "interp", "--jobs", 1)
    assert done.returncode == 0 and 15 < len(done.stdout.splitlines()) <= 24
