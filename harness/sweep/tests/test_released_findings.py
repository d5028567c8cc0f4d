"""Findings that the first release saved still replay. All the files are its own, unchanged."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

CORPORA = Path(__file__).parents[3] / "corpora"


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


def test_a_finding_of_a_users_program(replay):
    _, (result,) = replay(CORPORA / "released/own-program/findings/roots-0")
    assert (result["shape"], result["saved_as"], result["ran_on"]) == ("1", "unknown", "cpu")
    assert "cache_write" in result["applied"]


@pytest.mark.parametrize(("error", "finding"), [(0, None), (1, "wrong-reading")])
def test_a_finding_of_a_graph(replay, tmp_path, error, finding):
    """The release saved it when its assembler was made to fail."""
    case = shutil.copytree(CORPORA / "released/graphs/findings/graph-0", tmp_path / "case")
    expected = case / "expected/result0.npy"
    np.save(expected, np.load(expected) + error)
    _, (result,) = replay(case)
    assert result.get("finding") == finding
