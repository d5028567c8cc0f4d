"""`sweep --target tvm`, with real TVM."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("tvm")

FAULTS = Path(__file__).parents[3] / "corpora/tvm-faults"

# A Python whose TVM runs `action` on each function, in place of one of its passes.
SABOTAGED = """#!{python}
import os, signal, sys, time
import tvm, tvm.s_tir

def transform(function, module, context):
    if len(function.params) < 3:  # The worker's own example is spared.
        return function
    {action}

def empty(function):
    return function.with_body(tvm.tirx.Evaluate(0))

tvm.{owner}.transform.{name} = lambda: tvm.tirx.transform.prim_func_pass(transform, 0, "{owner}.{name}")
exec(sys.argv[2])
"""


@pytest.fixture
def sweep(tirproof, tmp_path):
    """Gives the summary, and the lines of the findings that were saved."""

    def run(*arguments, env=None):
        done = tirproof("sweep", "--target", "tvm", "--json", "--out", tmp_path / "out", *arguments, env=env)
        *found, summary = map(json.loads, done.stdout.splitlines())
        assert done.returncode == (1 if summary["findings"] else 0), done.stderr
        return summary, found

    return run


@pytest.fixture
def sabotage(tmp_path):
    """Gives the environment in which a sweep finds such a TVM."""

    def make(pass_name, action):
        owner, name = pass_name.split(".")
        python = tmp_path / "python"
        python.write_text(SABOTAGED.format(python=sys.executable, owner=owner, name=name, action=action))
        python.chmod(0o755)
        return os.environ | {"TIRPROOF_PYTHON": str(python)}

    return make


def test_in_a_seeded_sample_no_difference_is_ours(sweep, tmp_path):
    summary, _ = sweep("--count", 50, "--seed", 1, "--max-alike", 0)
    lines = map(json.loads, (tmp_path / "out/sweep.jsonl").read_text().splitlines())
    assert [line for line in lines if line.get("finding", "tvm-miscompile") != "tvm-miscompile"] == []
    assert summary["ran_on"]["tvm"] >= 35
    assert summary["ran_on"]["tvm"] + sum(summary["unbuilt"].values()) == summary["proved"]


def test_tvm_builds_what_it_scheduled_itself(sweep):
    summary, _ = sweep("add", "--scheduler", "tvm", "--count", 6, "--jobs", 1, "--max-alike", 0)
    assert summary["ran_on"]["tvm"] >= 3
    assert summary["ran_on"]["tvm"] + sum(summary["unbuilt"].values()) == summary["proved"]


NAMED = [
    file.parent for file in sorted(FAULTS.glob("*/case.json")) if "tvm_fault" in json.loads(file.read_text())
]


@pytest.mark.parametrize("example", NAMED, ids=lambda path: path.name)
def test_each_known_fault_is_found_and_named(tirproof, example):
    done = tirproof("replay", example, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["finding"], result["clue"]) == (1, "tvm-miscompile", example.name)


ONE_ADDITION = ["add", "--count", 1, "--jobs", 1, "--size", "M=1", "--size", "N=2"]


def test_a_pass_that_gives_another_meaning_is_blamed_on_us(sweep, sabotage):
    env = sabotage("s_tir.InjectSoftwarePipeline", "return empty(function)")
    _, (found,) = sweep(*ONE_ADDITION, env=env)
    assert (found["finding"], found["steps"]) == ("wrong-proof", [])
    case = json.loads((Path(found["case"]) / "case.json").read_text())
    assert (case["pass"], case["tvm_fault"]) == ("InjectSoftwarePipeline", None)


def test_an_optimisation_that_changes_the_result_is_blamed_on_tvm(sweep, sabotage, tmp_path):
    sweep(*ONE_ADDITION, "--max-alike", 0, env=sabotage("tirx.UnrollLoop", "return empty(function)"))
    result = json.loads((tmp_path / "out/sweep.jsonl").read_text().splitlines()[1])
    assert (result["finding"], result["clue"]) == ("tvm-miscompile", "unlisted-in-UnrollLoop")


def test_a_refusal_and_a_crash_cost_one_case_each_and_are_counted(sweep, sabotage, tmp_path):
    builds = tmp_path / "builds"
    action = f"""print(file=open("{builds}", "a"), flush=True)
    if os.path.getsize("{builds}") == 1: raise ValueError("this will not do")
    if os.path.getsize("{builds}") == 2: os.kill(os.getpid(), signal.SIGSEGV)
    return function"""
    summary, _ = sweep(
        "add", "--count", 3, "--jobs", 1, env=sabotage("s_tir.LowerCrossThreadReduction", action)
    )
    assert summary["unbuilt"] == {
        "TVM cannot build it: this will not do": 1,
        "TVM crashed (Segmentation fault)": 1,
    }
    assert summary["ran_on"] == {"interp": 2, "tvm": 1}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_hanging_tvm_ends_with_the_sweep(sabotage, tmp_path):
    note = tmp_path / "pid"
    env = sabotage(
        "s_tir.LowerInitBlock", f"print(os.getpid(), file=open('{note}', 'w'), flush=True); time.sleep(999)"
    )
    command = [
        os.environ["TIRPROOF"],
        "sweep",
        "--target",
        "tvm",
        *map(str, ONE_ADDITION),
        "--timeout",
        "3600",
    ]
    with subprocess.Popen([*command, "--out", tmp_path], env=env) as process:
        while not (note.exists() and note.read_text()):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 120
    while is_running(int(note.read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_missing_tvm_is_an_error(tirproof, tmp_path):
    environment = os.environ | {"TIRPROOF_PYTHON": str(tmp_path / "python")}
    done = tirproof("sweep", "--target", "tvm", "--out", tmp_path / "out", env=environment)
    assert done.returncode == 2 and "set TIRPROOF_PYTHON" in done.stderr
    assert not (tmp_path / "out").exists()
