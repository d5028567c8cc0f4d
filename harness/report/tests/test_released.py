"""Result files of release 0.1.0 still report and compare.

The release wrote all of corpora/released, and made `tables.csv` from `bench-cpu.jsonl`.
"""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

RELEASED = Path(__file__).parents[3] / "corpora/released"
BENCH = RELEASED / "bench-cpu.jsonl"


def test_its_bench_gives_the_tables_that_it_gave(tirproof):
    then = list(csv.reader((RELEASED / "tables.csv").read_text().splitlines()))
    now = list(csv.reader(tirproof("report", BENCH, "--as", "csv").stdout.splitlines()))
    assert len(then) == 215 and now[0] == then[0]
    for old, new in zip(then, now, strict=True):
        # It wrote 0.9996 as 1.000.
        assert all(a == b or float(a) == float(b) for a, b in zip(old, new, strict=True))


def test_its_bench_makes_a_paper(tirproof, typeset, tmp_path):
    kinds = ["--table", "layers", "--table", "kernels", "--table", "ceilings"]
    done = tirproof("report", BENCH, *kinds, "--as", "latex", "--plots", tmp_path, "--strict")
    assert done.returncode == 0 and "confidence" not in done.stdout
    typeset(done.stdout, packages="booktabs")
    for name in ("libraries", "speedups", "roofline"):
        assert "matmul" in "".join(ElementTree.parse(tmp_path / f"{name}.svg").getroot().itertext())


def test_its_bench_compares_with_one_of_today(tirproof, tmp_path):
    only = [
        "add",
        "--shape",
        "256x256",
        "--filter",
        "/vectorized$",
        "--quick",
        "--cpu-time",
        "--repetitions",
        5,
    ]
    assert tirproof("bench", *only, "--out", tmp_path).returncode == 0
    [table, _] = json.loads(tirproof("report", "--compare", BENCH, tmp_path, "--json").stdout)["tables"]
    [row] = [row for row in table["rows"] if row["change"] != "gone"]
    assert (row["variant"], row["old (ms)"]) == ("vectorized", pytest.approx(0.003875102))
    assert row["speed-up"] == pytest.approx(row["old (ms)"] / row["new (ms)"]) and "clock" in row["differs"]
    assert tirproof("report", "--compare", BENCH, BENCH, "--strict").returncode == 0


def tables(tirproof, path):
    report = json.loads(tirproof("report", RELEASED / path, "--json").stdout)
    return report["passed"], [table["rows"] for table in report["tables"]]


def test_its_audit_reports(tirproof):
    _, [[row]] = tables(tirproof, "audit.jsonl")
    assert [row[name] for name in ("cases", "of them exact", "refuted", "as expected")] == [2, 1, 1, 2]


def test_its_sweeps_report(tirproof):
    passed, (workloads, primitives) = tables(tirproof, "workloads")
    assert passed and [workloads[-1][name] for name in ("cases", "proved", "refuted")] == [8, 7, 1]
    assert {row["primitive"]: row["applied"] for row in primitives}["split"] == 7
    passed, (*_, [finding]) = tables(tirproof, "own-program")
    assert not passed and (finding["finding"], finding["steps"]) == ("unknown", "cache_write")
    _, (*_, findings) = tables(tirproof, "graphs")
    assert [finding["finding"] for finding in findings] == ["rejected-tile"] * 3
