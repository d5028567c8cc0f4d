"""Findings that the first release saved still replay.

Those in corpora/ are its files, unchanged. It shipped none of a graph or of a user's program, so these two
are laid out as its writer did.
"""

import json
from pathlib import Path

import numpy as np
import pytest

CORPORA = Path(__file__).parents[3] / "corpora"

BEFORE = """from tvm.script import tirx as T

@T.prim_func(s_tir=True)
def double(a: T.handle, b: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i in range(n):
        with T.sblock("double"):
            vi = T.axis.spatial(n, i)
            B[vi] = A[vi] * T.float32(2.0)
"""

CASE = """{
  "format": 1,
  "expect": "proved",
  "why": "killed by signal 11 (Segmentation fault)",
  "evidence": "None: the case ended before it was run.",
  "sweep": {
    "finding": "crash",
    "workload": null,
    "sizes": {"n":5},
    "seed": 0,
    "target": "cpu",
    "scheduler": "tirproof",
    "optimize": false,
    "old_dialect": false,
    "json_trace": false,
    "actions": [["split",[{"block":"double","depth":0,"loop":"i"},[null,2]],{}]]
  }
}
"""

GRAPH = """nv_tensor_ir.graph @random(
    %in0: tensor<3xf32>)
    -> (tensor<3xf32>) {
  %v1 = neg %in0 : tensor<3xf32>
  results %v1 : tensor<3xf32>
}
"""

GRAPH_CASE = {
    "format": 1,
    "property": "wrong-reading",
    "detail": "result0[0] is 1 and should be -1",
    "tile_sizes": [],
    "reduction_tile_size": 0,
    "exact": False,
    "seed": 0,
    "cuda_simulator": False,
    "assemble": False,
    "device": False,
}


@pytest.fixture
def replay(tirproof):
    def run(*cases):
        done = tirproof("replay", "--json", *cases)
        return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]

    return run


def test_mended_findings_of_our_workloads(replay):
    names = ["vector-guard-becomes-extent", "reindex-of-a-guarded-write"]
    status, results = replay(*(CORPORA / f"regressions/{name}.json" for name in names))
    assert status == 0 and all(result["applied"] and result["verdict"] for result in results)
    assert (results[0]["shape"], results[0]["saved_as"]) == ("1x7x1", "exception")


def test_a_finding_of_a_users_program(replay, tmp_path):
    (tmp_path / "before.py").write_text(BEFORE)
    (tmp_path / "case.json").write_text(CASE)
    status, (result,) = replay(tmp_path)
    assert (status, result["shape"], result["verdict"]) == (0, "5", "proved") and "split" in result["applied"]


@pytest.mark.parametrize(("sign", "finding"), [(-1, None), (1, "wrong-reading")])
def test_a_finding_of_a_graph(replay, tmp_path, sign, finding):
    (tmp_path / "graph.mlir").write_text(GRAPH)
    (tmp_path / "case.json").write_text(json.dumps(GRAPH_CASE, indent=2))
    values = np.array([1, 2, 3], "float32")
    for name, array in {
        "inputs/in0": values,
        "expected/result0": sign * values,
        "doubts/result0": np.zeros(3),
    }.items():
        (tmp_path / name).parent.mkdir()
        np.save(tmp_path / name, array)
    _, (result,) = replay(tmp_path)
    assert result.get("finding") == finding
