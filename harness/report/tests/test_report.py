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


def write_run(folder, tiled=2e-5, *more, refuted=True):
    folder.mkdir()
    records = [
        {"format": 1, "kind": "machine", "cpu": "Example"},
        {"format": 1, "kind": "ceiling", "name": "fma", "target": "cpu", "threads": 1, "per_second": 2e11},
        {"format": 1, "kind": "ceiling", "name": "memory", "target": "cpu", "threads": 1, "per_second": 4e10},
        kernel("eigen", 4e-5, baseline=True),
        kernel("tiled", tiled, verdict="proved", proof_seconds=0.005),
        kernel(HOSTILE, None, verdict="refuted" if refuted else "proved"),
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
    assert r'=a\textless{}b\textgreater{}\&\texttt{"}c\texttt{"}\textbar{}d\_e\%,\textbackslash{}f &' in latex
    assert latex.count(r"\toprule") == latex.count(r"\bottomrule") == 3

    tirproof("report", run, "-o", tmp_path / "page.html", "--plots", tmp_path)
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page and "src=" not in page and page.count("<svg") == 3
    assert HOSTILE in ElementTree.parse(tmp_path / "speedups.svg").getroot().itertext()
    assert "2.00" in ElementTree.parse(tmp_path / "libraries.svg").getroot().itertext()
    assert len(ElementTree.parse(tmp_path / "roofline.svg").findall("{*}circle")) == 3 + 2


@pytest.mark.parametrize(
    ("tiled", "change", "strict"), [(2.04e-5, "within noise", 0), (3e-5, "SLOWER", 1), (1e-5, "FASTER", 0)]
)
def test_compare(tirproof, tmp_path, tiled, change, strict):
    runs = (
        write_run(tmp_path / "old"),
        write_run(tmp_path / "new", tiled, kernel("added", 1.0), refuted=False),
    )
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_that_windows_saved(tirproof, tmp_path, encoding):
    path = write_run(tmp_path / "run") / "bench-cpu.jsonl"
    plain = tirproof("report", path).stdout
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert plain and tirproof("report", path).stdout == plain


def write_lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize(
    ("record", "status"),
    [
        (kernel("k", 1.0, verdict="proved"), 0),
        (kernel("k", None, verdict="proved"), 0),
        (kernel("k", None, verdict="refuted"), 1),
        (kernel("k", None, verdict="wrong", baseline=True), 1),
        (kernel("k", None, verdict="unknown"), 1),
        ({"format": 1, "kind": "machine", "shapes": 2}, 1),
        ({"format": 1, "verdict": "refuted"}, 1),
    ],
)
def test_strict(tirproof, tmp_path, record, status):
    old = write_lines(tmp_path / "old.jsonl", kernel("other", 1.0))
    new = write_lines(tmp_path / "new.jsonl", record, kernel("other", 1.0))
    assert tirproof("report", new, "--strict").returncode == status
    assert tirproof("report", "--compare", old, new, "--strict").returncode == status


def test_strict_fails_on_a_kernel_that_is_gone(tirproof, tmp_path):
    old = write_lines(tmp_path / "old.jsonl", kernel("kept", 1.0), kernel("lost", 1.0), kernel("kept", 3.0))
    new = write_lines(tmp_path / "new.jsonl", kernel("kept", 1.0))
    done = tirproof("report", "--compare", old, new, "--strict", "--as", "csv")
    changes = [row["change"] for row in csv.DictReader(done.stdout.splitlines())]
    assert (done.returncode, changes) == (1, ["within noise", "FASTER", "gone"])


@pytest.fixture(scope="module")
def records(tirproof, tmp_path_factory):
    """A bench, an audit, and half a sweep."""
    folder = tmp_path_factory.mktemp("results")
    tirproof("sweep", "add", "--count", 4, "--jobs", 1, "--out", folder)
    sweep = (folder / "sweep.jsonl").read_text().splitlines()[:3]
    audit = {"format": 1, "case": "a/b", "verdict": "proved", "as_expected": True, "seconds": 0.1}
    return [kernel("tiled", 1.0), *map(json.loads, sweep), audit]


def as_lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


RESAVED = {
    "byte-order mark": lambda records: "\ufeff" + as_lines(records),
    "CRLF": lambda records: as_lines(records).replace("\n", "\r\n"),
    "no last line end": lambda records: as_lines(records[::-1]).rstrip(),
    "sorted keys": lambda records: as_lines(records, sort_keys=True),
    "indented": lambda records: as_lines(records, indent=2),
    "one array": lambda records: json.dumps(records, indent=2),
    "null keys": lambda records: as_lines({"variant": None, "kind": None} | record for record in records),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_resaved_or_piped_file_gives_the_same_report(tirproof, tmp_path, records, how):
    clean = tirproof("report", write_lines(tmp_path / "clean.jsonl", *records), "--strict")
    assert all(words in clean.stdout for words in ("tiled", "audit", "2 of its 4 cases ran"))
    (tmp_path / "resaved.jsonl").write_bytes(RESAVED[how](records).encode())
    for done in (
        tirproof("report", tmp_path / "resaved.jsonl", "--strict"),
        tirproof("report", "/dev/stdin", "--strict", input=RESAVED[how](records)),
    ):
        assert (done.returncode, done.stdout) == (1, clean.stdout), done.stderr


def test_cases_without_their_sweep_are_refused(tirproof, tmp_path, records):
    done = tirproof("report", write_lines(tmp_path / "cut.jsonl", records[0], records[2]))
    assert done.returncode == 2 and "cut.jsonl:2: " in done.stderr


def test_runs_in_one_file_stay_apart(tirproof, tmp_path):
    machine = {"format": 1, "kind": "machine"}
    lines = machine, kernel("eigen", 2.0, baseline=True), kernel("a", 1.0), machine, kernel("b", 1.0)
    table = rows(tirproof("report", write_lines(tmp_path / "two.jsonl", *lines), "--as", "csv"))
    assert (table["a"]["vs eigen"], table["b"]["vs eigen"]) == ("2.00", "")


def test_many_rows_each_find_their_baseline(tirproof, tmp_path):
    lines = [
        kernel(f"k{i % 2}", 1.0 + i % 2 * i, shape=str(i // 2), baseline=i % 2 == 1) for i in range(4000)
    ]
    run = write_lines(tmp_path / "run.jsonl", *lines)
    table = csv.DictReader(tirproof("report", run, "--as", "csv").stdout.splitlines())
    assert [float(row["vs k1"]) for row in table if row["variant"] == "k0"] == list(range(2, 4001, 2))
    assert tirproof("report", "--compare", run, run).stdout.count("within noise") == 4000


def test_no_output_replaces_an_input_or_a_users_file(tirproof, tmp_path):
    run = write_run(tmp_path / "run")
    results, plot = run / "bench-cpu.jsonl", tmp_path / "speedups.svg"
    plot.write_text("<svg>mine</svg>")
    before = results.read_text()
    for options in (["-o", results], ["--plots", tmp_path], ["--compare", run, "-o", results]):
        done = tirproof("report", run, *options, "--as", "csv")
        assert done.returncode == 2 and "would be lost" in done.stderr
    assert (results.read_text(), plot.read_text()) == (before, "<svg>mine</svg>")
    for tiled in (1e-5, 3e-5):
        done = tirproof("report", write_run(tmp_path / str(tiled), tiled), "--plots", tmp_path / "plots")
        assert done.returncode == 0, done.stderr
