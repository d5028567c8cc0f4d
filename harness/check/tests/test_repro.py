"""What `prove --repro` saves shows the fault on real TVM."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("tvm")

CASES = Path("corpora/cases")


def save(tirproof, case, folder, *flags):
    ran = tirproof("prove", case / "before.py", case / "after.py", "--json", "--repro", folder, *flags)
    assert ran.returncode == 1, ran.stdout + ran.stderr
    return json.loads(ran.stdout)["counterexample"]


def show(folder, capsys, monkeypatch):
    """Runs the script in this process, since TVM is slow to import."""
    monkeypatch.setattr(sys, "argv", ["repro.py"])
    return runpy.run_path(str(folder / "repro.py"))["main"](), capsys.readouterr().out


def assert_shown(found, output):
    [(element, before, after)] = re.findall(r"TVM: (.*) is (\S+) before and (\S+) after", output)
    assert element == f"{found['buffer']}{found['element']}"
    assert (float(before), float(after)) == (found["before"], found["after"])


def test_runs_alone_from_any_folder(tirproof, tmp_path):
    found = save(tirproof, CASES / "reports/epilogue-relu-every-step", tmp_path / "repro")
    command = [sys.executable, tmp_path / "repro/repro.py"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 1, ran.stderr
    assert_shown(found, ran.stdout)


@pytest.mark.parametrize(
    "case",
    [
        "course/carried-dependence-broken",
        "traps/scalar-parameter-is-no-size",
        "layouts/packed-weights-digits-swapped",
        "mutants/operator-62",
    ],
)
def test_shows_the_same_two_values(case, tirproof, tmp_path, capsys, monkeypatch):
    layouts = json.loads((CASES / case / "case.json").read_text()).get("layouts", {})
    found = save(
        tirproof, CASES / case, tmp_path, *(f"--layout={name}={text}" for name, text in layouts.items())
    )
    status, output = show(tmp_path, capsys, monkeypatch)
    assert status == 1
    assert_shown(found, output)


def test_shows_a_store_past_the_end(tirproof, tmp_path, capsys, monkeypatch):
    save(tirproof, CASES / "reports/split-leaves-bare-store-unguarded", tmp_path)
    status, output = show(tmp_path, capsys, monkeypatch)
    assert status == 1
    assert "TVM: after.py stores outside seen" in output


def test_shows_nothing_once_the_fault_is_mended(tirproof, tmp_path, capsys, monkeypatch):
    save(tirproof, CASES / "reports/epilogue-relu-every-step", tmp_path)
    shutil.copy(tmp_path / "before.py", tmp_path / "after.py")
    assert show(tmp_path, capsys, monkeypatch)[0] == 0


@pytest.mark.parametrize("case", ["traps/cache-of-narrower-dtype", "reports/parallel-scatter"])
def test_the_rules_give_the_saved_inputs(case, tirproof, tmp_path):
    save(tirproof, CASES / case, tmp_path)
    description = json.loads((tmp_path / "repro.json").read_text())
    draw = runpy.run_path(str(tmp_path / "repro.py"))["draw"]
    for position, param in enumerate(description["params"]):
        np.testing.assert_array_equal(
            draw(param, position, description["seed"]), np.load(tmp_path / param["file"])
        )


def test_a_large_input_is_saved_as_its_seed(tirproof, tmp_path, capsys, monkeypatch):
    for name, extent in (("before", 5000000), ("after", 4999999)):
        (tmp_path / f"{name}.py").write_text(
            "@T.prim_func\n"
            'def main(A: T.Buffer((5000000,), "float32"), B: T.Buffer((5000000,), "float32")):\n'
            f"    for i in range({extent}):\n"
            "        B[i] = A[i] + T.float32(10)\n"
        )
    found = save(tirproof, tmp_path, tmp_path / "repro")
    assert not list((tmp_path / "repro").rglob("*.npy"))
    assert_shown(found, show(tmp_path / "repro", capsys, monkeypatch)[1])


def test_never_replaces_the_users_programs(tirproof, tmp_path):
    shutil.copytree(CASES / "reports/epilogue-relu-every-step", tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "before.py").read_text()
    ran = tirproof("prove", tmp_path / "before.py", tmp_path / "after.py", "--repro", tmp_path)
    assert ran.returncode == 2
    assert "would be lost" in ran.stderr
    assert (tmp_path / "before.py").read_text() == text
