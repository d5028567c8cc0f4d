"""`report` on result files whose figures are known."""

import csv
import json
from xml.etree import ElementTree

import pytest

HOSTILE = '=a<b>&"c"|d_e%,\\f'


def kernel(variant, seconds, **keys):
    problem = {"workload": "matmul", "shape": "100x100x100", "flops": 2e6, "bytes": 1.2e5, "threads": 1}
    return {
        "format": 1,
        **problem,
        "variant": variant,
        "baseline": False,
        "seconds": seconds,
        "spread": 0.01,
    } | keys


def write_run(folder, tiled=2e-5, *more):
    folder.mkdir()
    records = [
        {"format": 1, "kind": "machine", "cpu": "Example"},
        {"format": 1, "kind": "ceiling", "name": "fma", "target": "cpu", "threads": 1, "per_second": 2e11},
        {"format": 1, "kind": "ceiling", "name": "memory", "target": "cpu", "threads": 1, "per_second": 4e10},
        kernel("eigen", 4e-5, baseline=True),
        kernel("tiled", tiled, verdict="proved", proof_seconds=0.005),
        kernel(HOSTILE, None, verdict="refuted"),
        kernel("fused", 1e-4, workload="add", flops=1e5, bytes=1e6),
        *more,
    ]
    (folder / "bench-cpu.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def rows(done):
    assert done.returncode == 0, done.stderr
    return {row["variant"]: row for row in csv.DictReader(done.stdout.splitlines())}


def test_columns(tirproof, tmp_path):
    table = rows(tirproof("report", write_run(tmp_path / "run"), "--as", "csv"))
    columns = ["verdict", "proof (ms)", "time (ms)", "GFLOP/s", "GB/s", "of ceiling (%)", "vs eigen"]
    assert [table["tiled"][name] for name in columns] == ["proved", "5.00", "0.0200", "100", "", "50", "2.00"]
    assert [table["fused"][name] for name in columns[3:]] == ["", "10.0", "25", ""]
    assert [table["'" + HOSTILE][name] for name in columns] == ["refuted", "", "not measured", "", "", "", ""]


def test_ratios_stay_within_one_run(tirproof, tmp_path):
    write_run(tmp_path / "first")
    (tmp_path / "other.jsonl").write_text(json.dumps(kernel("elsewhere", 1e-5)) + "\n")
    row = rows(tirproof("report", tmp_path, "--as", "csv"))["elsewhere"]
    assert (row["GFLOP/s"], row["vs eigen"], row["of ceiling (%)"]) == ("200", "", "")


def test_names_stay_text(tirproof, tmp_path):
    run = write_run(tmp_path / "run", 2e-5, kernel(HOSTILE, 1e-3))
    assert r'| =a\<b\>\&"c"\|d\_e%,\\f |' in tirproof("report", run, "--as", "markdown").stdout
    latex = tirproof("report", run, "--as", "latex").stdout
    assert r'=a\textless{}b\textgreater{}\&"c"\textbar{}d\_e\%,\textbackslash{}f &' in latex
    assert latex.count(r"\toprule") == latex.count(r"\bottomrule") == 3

    tirproof("report", run, "-o", tmp_path / "page.html", "--plots", tmp_path)
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page and "src=" not in page and page.count("<svg") == 3
    assert HOSTILE in ElementTree.parse(tmp_path / "speedups.svg").getroot().itertext()
    assert "2.00\N{MULTIPLICATION SIGN}" in ElementTree.parse(tmp_path / "libraries.svg").getroot().itertext()
    assert len(ElementTree.parse(tmp_path / "roofline.svg").findall("{*}circle")) == 4 + 2


@pytest.mark.parametrize(
    ("tiled", "change", "strict"), [(2.04e-5, "within noise", 0), (3e-5, "SLOWER", 1), (1e-5, "FASTER", 0)]
)
def test_compare(tirproof, tmp_path, tiled, change, strict):
    runs = write_run(tmp_path / "old"), write_run(tmp_path / "new", tiled, kernel("added", 1.0))
    table = rows(tirproof("report", "--compare", *runs, "--as", "csv"))
    assert [table[name]["change"] for name in ("tiled", "eigen", "added")] == [change, "within noise", "new"]
    assert tirproof("report", "--compare", *runs, "--strict").returncode == strict


@pytest.mark.parametrize(
    ("tail", "status", "words"),
    [
        ('{"format": 1, "work', 0, ":8 is unfinished"),
        ("nonsense\n", 2, "bench-cpu.jsonl:8: "),
        ('{"format": 2}\n', 2, "format 2 is not known"),
        ('{"format": 1, "variant": "x"}\n', 2, "workload"),
    ],
)
def test_damaged_files(tirproof, tmp_path, tail, status, words):
    with open(write_run(tmp_path / "run") / "bench-cpu.jsonl", "a") as file:
        file.write(tail)
    done = tirproof("report", tmp_path)
    assert done.returncode == status
    assert words in done.stdout + done.stderr
