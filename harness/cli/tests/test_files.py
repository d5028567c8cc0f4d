"""No output of `run`, `emit`, `apply` or `fuse` destroys a file, and no input is passed over in silence."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

AXPY = """
@T.prim_func(s_tir=True)
def axpy(X: T.Buffer((4,), "float32"), Y: T.Buffer((4,), "float32"), Z: T.Buffer((4,), "float32")):
    for i in range(4):
        with T.sblock("c"):
            v = T.axis.spatial(4, i)
            Y[v] = Y[v] + X[v]
            Z[v] = X[v]
"""
GRAPH = next((Path(__file__).parents[3] / "corpora/graphs").rglob("*.mlir"))


@pytest.fixture
def here(tmp_path):
    """Runs a command line in a folder that has a program and two schedules."""
    (tmp_path / "axpy.py").write_text(AXPY)
    (tmp_path / "split.py").write_text('sch.split(sch.get_loops("c")[0], [None, 2])\n')
    (tmp_path / "bind.py").write_text('sch.bind(sch.get_loops("c")[0], "threadIdx.x")\n')
    (tmp_path / "in").mkdir()

    def run(line):
        command = ["bash", "-c", line.replace("tirproof ", '"$TIRPROOF" ')]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        ("", "apply axpy.py split.py -o split.py"),
        ("", "apply axpy.py split.py -o in/../axpy.py"),
        ("ln axpy.py hard", "apply axpy.py split.py -o hard"),
        ("ln -s axpy.py soft", "emit axpy.py --as llvm -o soft"),
        ("", "apply axpy.py -o /dev/stdout >> axpy.py"),
        ("", "emit axpy.py --schedule bind.py --as cuda -o bind.py"),
        (f"cp '{GRAPH}' g.mlir", "fuse g.mlir -o g.mlir"),
        ("echo mine > k.h", "emit axpy.py --as object -o k.o"),
        ("echo mine > notes; ln -s notes k.h", "emit axpy.py --as object -o k.o"),
        ("tirproof emit axpy.py --as object -o k.o; echo mine >> k.h", "emit axpy.py --as object -o k.o"),
        ("echo mine > in/runner.cpp", "emit axpy.py --schedule bind.py --as bundle -o in"),
        ("echo mine > in/Z.npy", "run axpy.py --outputs in"),
        ("tirproof run axpy.py --outputs in", "run axpy.py --inputs in --outputs in"),
    ],
)
def test_nothing_is_lost(here, tmp_path, setup, line):
    assert here(setup).returncode == 0
    before = contents(tmp_path)
    done = here("tirproof " + line)
    assert (done.returncode, "would be lost" in done.stderr) == (2, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "change", "file"),
    [
        ("run axpy.py --outputs out", "--seed 1", "out/Y.npy"),
        ("emit axpy.py --as object -o k.o", "--triple aarch64-linux-gnu", "k.h"),
        ("emit axpy.py --schedule bind.py --as bundle -o out", "--arch sm_80", "out/kernels/arch"),
    ],
)
def test_our_own_output_is_replaced(here, tmp_path, line, change, file):
    assert here(f"tirproof {line}").returncode == 0
    first = (tmp_path / file).read_bytes()
    assert here(f"tirproof {line} {change}").returncode == 0
    assert (tmp_path / file).read_bytes() != first


def test_streams_and_links_stay(here, tmp_path):
    program = here("tirproof apply axpy.py").stdout
    here("ln -s /dev/stdout out; { echo earlier; tirproof apply axpy.py -o out; echo later; } > log")
    assert (tmp_path / "log").read_text() == f"earlier\n{program}later\n"
    assert here("mkfifo pipe; tirproof apply axpy.py -o pipe & cat pipe").stdout == program
    here("ln -s later.py link; tirproof apply axpy.py -o link")
    assert (tmp_path / "later.py").read_text() == program
    assert here("tirproof emit axpy.py --as object -o out | head -c 4 | tail -c 3").stdout == "ELF"
    assert not os.path.lexists(tmp_path / "out.h")


def test_unused_files_and_noise_are_reported(here, tmp_path):
    np.save(tmp_path / "in/y.npy", np.ones(4, "float32"))
    done = here("tirproof run axpy.py --inputs in")
    assert (done.returncode, done.stderr) == (2, "error: in has y.npy, but axpy takes X.npy, Y.npy, Z.npy\n")

    np.save(tmp_path / "in/X.npy", np.ones(4, "float32"))
    done = here("tirproof run axpy.py --inputs in --json")
    assert "in/y.npy is not used" in done.stderr and "noise stands in for Y\n" in done.stderr
    result = json.loads(done.stdout)
    assert (result["noise"], result["unused"]) == (["Y"], ["y.npy"])

    done = here("mv in/y.npy in/Y.npy; tirproof run axpy.py --inputs in")
    assert (done.returncode, done.stderr) == (0, "")
