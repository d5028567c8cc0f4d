"""The sweep and replay commands, as a user meets them. TIRPROOF_SLURM=1 adds a run on a real Slurm."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

SCRIPTS = Path(__file__).parent.parent / "scripts"
PROGRAM = os.environ["TIRPROOF"]

OWN_PROGRAM = """
from tvm.script import tirx as T

@T.prim_func(s_tir=True)
def scaled_sums(a: T.handle, b: T.handle, scale: T.float32):
    n = T.int32()
    A = T.match_buffer(a, (n, 6), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i, k in T.grid(n, 6):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = T.float32(0)
            B[vi] = B[vi] + T.exp(A[vi, vk]) * scale
"""


@pytest.fixture
def sweep(tirproof):
    """Gives the last line."""

    def run(out, *arguments, status=0):
        done = tirproof("sweep", "--json", "--out", out, *arguments)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def digests(report):
    return re.findall(r"digest (\w+)", report.stdout)


def test_a_seeded_500_has_no_finding(sweep, tmp_path):
    summary = sweep(tmp_path, "--count", 500, "--seed", 1)
    assert (summary["cases"], summary["findings"]) == (500, 0)
    assert summary["unknown"] <= 5
    assert summary["proved"] > 350 and summary["refuted"] > 25
    assert summary["ran_on"]["cpu"] > 250 and summary["ran_on"]["interp"] > 50
    assert len(summary["workloads"]) == 17
    assert [name for name, counts in summary["primitives"].items() if counts["applied"] == 0] == []
    assert json.loads((tmp_path / "sweep.json").read_text())["digest"] == summary["digest"]
    assert len(ElementTree.parse(tmp_path / "sweep.xml").findall(".//testcase")) == 17


def test_cases_depend_on_the_seed_and_not_on_jobs_or_shards(sweep, tirproof, tmp_path):
    whole = sweep(tmp_path / "whole", "--count", 30, "--jobs", 1)["digest"]
    assert sweep(tmp_path / "other", "--count", 30, "--seed", 2)["digest"] != whole
    for shard in ("1/3", "3/3"):
        sweep(tmp_path / "shards", "--count", 30, "--jobs", 2, "--shard", shard)
    assert "shard 2/3 is missing" in tirproof("report", tmp_path / "shards").stdout
    sweep(tmp_path / "shards", "--count", 15, "--shard", "2/3")
    assert "shard 2/3 is unfinished: 5 of its 10" in tirproof("report", tmp_path / "shards").stdout
    sweep(tmp_path / "shards", "--count", 30, "--shard", "2/3")
    report = tirproof("report", tmp_path / "shards")
    assert (report.returncode, digests(report)) == (0, [whole])


def test_a_killed_sweep_resumes(sweep, tmp_path):
    results = tmp_path / "killed/sweep.jsonl"
    with subprocess.Popen(
        [PROGRAM, "sweep", "add", "--count", "1000000", "--out", results.parent]
    ) as process:
        while process.poll() is None and (not results.exists() or results.read_text().count("\n") < 5):
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    kept = results.read_text().rpartition("\n")[0]
    results.write_text(kept + '\n{"format":1,"kind":"sweep-ca')
    count = kept.count("\n") + 10
    resumed = sweep(results.parent, "add", "--count", count)
    assert resumed["digest"] == sweep(tmp_path / "whole", "add", "--count", count)["digest"]
    assert results.read_text().startswith(kept)
    assert results.read_text().count('"sweep-case"') == count


def test_a_program_of_the_users_with_a_symbolic_size(sweep, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_PROGRAM)
    summary = sweep(tmp_path / "out", tmp_path / "mine.py", "--count", 30)
    assert summary["workloads"]["mine"]["proved"] > 15


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["matmull"], "the workloads are add,"),
        (["--shard", "5/4"], "is not a shard"),
        (["--count", "0"], "--count must be at least 1"),
        (["add", "--size", "K=3"], "no swept program has"),
        (["add", "--size", "M=3", "--size", "M=4"], "`M`"),
        (["max_pool", "--size", "R=3", "--size", "H=1"], "has no shape"),
        (["--graphs", "--fail-on-unknown"], "do not go with --graphs"),
        (["add", "--seed", "7"], "with seed `0`, and this one has `7`"),
    ],
)
def test_bad_usage_loses_nothing(sweep, tirproof, tmp_path, arguments, cause):
    sweep(tmp_path, "add", "--count", 1)
    results = (tmp_path / "sweep.jsonl").read_text()
    done = tirproof("sweep", "--out", tmp_path, *arguments)
    assert done.returncode == 2 and cause in done.stderr
    assert (tmp_path / "sweep.jsonl").read_text() == results


@pytest.mark.parametrize("name", ["sweep.json", "sweep.xml", "sweep.jsonl"])
def test_a_file_of_the_users_is_not_replaced(tirproof, tmp_path, name):
    (tmp_path / name).write_text("mine\n")
    done = tirproof("sweep", "add", "--count", 1, "--out", tmp_path)
    assert done.returncode == 2 and name in done.stderr
    assert (tmp_path / name).read_text() == "mine\n"


def test_a_copy_of_a_sweep_goes_on(sweep, tmp_path):
    sweep(tmp_path / "first", "add", "--count", 1)
    (tmp_path / "copy").mkdir()
    for file in (tmp_path / "first").glob("sweep.*"):
        (tmp_path / "copy" / file.name).write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert sweep(tmp_path / "copy", "add", "--count", 2)["cases"] == 2


def test_a_faulty_program_is_an_error_and_no_finding(tirproof, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_PROGRAM.replace("A[vi, vk]", "A[vi, vk + 1]"))
    done = tirproof("sweep", tmp_path / "mine.py", "--out", tmp_path)
    assert done.returncode == 2 and "mine.py:14" in done.stderr and "before any schedule" in done.stderr


def test_replay_refuses_a_case_that_no_sweep_saved(tirproof):
    done = tirproof("replay", "corpora/cases/primitives/split")
    assert done.returncode == 2 and "no case that a sweep saved" in done.stderr


def test_a_case_that_the_back_end_refuses_is_counted_and_does_not_pass(tirproof, tmp_path):
    case = json.loads(Path("corpora/regressions/vector-guard-becomes-extent.json").read_text())
    bind = ["bind", [{"block": "add", "loop": "j", "depth": 1}, "threadIdx.x"], {}]
    case["sweep"] |= {
        "workload": "add",
        "sizes": {"M": 1, "N": 1025},
        "target": "cuda-sim",
        "actions": [bind],
    }
    (tmp_path / "case.json").write_text(json.dumps(case))
    done = tirproof("replay", tmp_path, "--json")
    assert done.returncode == 3 and json.loads(done.stdout)["unbuilt"].startswith("cuda-sim refuses it: ")

    header = {"format": 1, "kind": "sweep", "settings": {}, "count": 1, "shard": "0/1", "primitives": []}
    (tmp_path / "sweep.jsonl").write_text(json.dumps(header) + "\n" + done.stdout)
    report = tirproof("report", tmp_path, "--as", "markdown").stdout
    assert re.search(r"refused by the target \|\n.*\n\| add .*\| +1 \|\n", report), report
    assert "1 not built: cuda-sim refuses it" in report


def test_a_missing_tvm_is_an_error(tirproof, tmp_path):
    environment = os.environ | {"TIRPROOF_PYTHON": str(tmp_path / "python")}
    done = tirproof("sweep", "--scheduler", "tvm", "--out", tmp_path, env=environment)
    assert done.returncode == 2 and "set TIRPROOF_PYTHON" in done.stderr


def test_tvms_wrong_results_are_shrunk_saved_and_confirmed(sweep, tirproof, tmp_path):
    pytest.importorskip("tvm")
    arguments = ["matmul", "--scheduler", "tvm", "--count", 200, "--max-findings", 3, "--jobs", 1]
    assert sweep(tmp_path, *arguments, status=1)["findings"] == 3
    cases = {path.parent: json.loads(path.read_text()) for path in tmp_path.glob("findings/*/case.json")}
    folder, case = next((folder, case) for folder, case in cases.items() if case["confirmed_in_tvm"])
    assert case["sweep"]["finding"] == "wrong-tvm" and len(case["sweep"]["actions"]) <= 4
    assert tirproof("prove", folder / "before.py", folder / "after.py").returncode == 1
    assert tirproof("replay", folder).stdout.startswith("wrong-tvm")


@pytest.mark.skipif(not os.environ.get("TIRPROOF_SLURM"), reason="TIRPROOF_SLURM=1 starts a Slurm, as root")
def test_four_shards_on_slurm_merge_to_one_run(sweep, tirproof, tmp_path):
    arguments = ["--count", "400", "--seed", "3"]
    submit = ["sbatch", "--wait", "--array=0-3", SCRIPTS / "sweep.sbatch", *arguments, "--out", "shards"]
    subprocess.run([SCRIPTS / "with-slurm.sh", *submit], cwd=tmp_path, check=True, timeout=900)
    assert len(list(tmp_path.glob("shards/sweep-?-of-4.jsonl"))) == 4
    report = tirproof("report", tmp_path / "shards")
    assert (report.returncode, digests(report)) == (0, [sweep(tmp_path / "whole", *arguments)["digest"]])
