"""The table of layers by systems, its LaTeX and its plots, on result files whose figures are known."""

import csv
import json
import math
import random
import re
import statistics
from xml.etree import ElementTree

import pytest

HOSTILE = '=a<b>&"c"|d_e%,\\f {--} #$^~ é 中 ð'


def line(layer, variant, milliseconds, **keys):
    ours = variant in ("mine", "yours")
    return {
        "suite": "net",
        "layer": layer,
        "workload": "matmul",
        "shape": "8x8x8",
        "variant": variant,
        "baseline": not ours,
        "seconds": milliseconds and milliseconds / 1e3,
        "flops": 2e6,
        "bytes": 1e4,
        **({"verdict": "proved"} if ours else {}),
    } | keys


def sampled(layer, variant, samples, **keys):
    return line(layer, variant, statistics.median(samples), samples=[each / 1e3 for each in samples], **keys)


def save(path, *lines, **machine):
    first = {"kind": "machine", "cpu": "Alpha", "clock": "wall", "date": "2026-01-01"} | machine
    path.write_text("".join(json.dumps({"format": 1} | each) + "\n" for each in (first, *lines)))
    return path


NET = [
    *(line("a", name, time) for name, time in [("mine", 1), ("onednn", 2), ("eigen", 4), ("naive", 0.5)]),
    *(line("b", name, time) for name, time in [("mine", 4), ("onednn", 8), ("eigen", 2), ("naive", 50)]),
]
CEILINGS = [
    {"kind": "ceiling", "name": "fma", "per_second": 4e9},
    {"kind": "ceiling", "name": "int8", "unit": "op", "per_second": 16e9},
    {"kind": "ceiling", "name": "memory", "per_second": 1e9},
]


@pytest.fixture
def table(tirproof):
    """The one table of that kind, with its rows by their first cell."""

    def read(*arguments, kind="layers"):
        done = tirproof("report", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        [found] = [each for each in json.loads(done.stdout)["tables"] if each["kind"] == kind]
        return {next(iter(row.values())): row for row in found["rows"]} | {"notes": " ".join(found["notes"])}

    return read


def test_layers_by_systems(tirproof, tmp_path):
    text = tirproof("report", save(tmp_path / "run.jsonl", *NET), "--as", "markdown").stdout
    assert text.splitlines()[:7] == [
        "## net on cpu, 1 thread, Alpha",
        "",
        "| layer | mine (ms) | eigen (ms) | onednn (ms) | naive (ms) | speed-up | verdict |",
        "|---|--:|--:|--:|--:|--:|---|",
        "| a | 1.00 | 4.00 | 2.00 | **0.500** | 2.00 | proved |",
        "| b | 4.00 | **2.00** | 8.00 | 50.0 | 0.500 | proved |",
        "| geometric mean | **2.00** | 2.83 | 4.00 | 5.00 | 1.00 |  |",
    ]
    assert "over the faster of eigen and onednn" in text and "confidence" not in text


def test_only_tvms_builds_of_the_variants_are_no_libraries(table, tmp_path):
    times = [("mine", 4), ("onednn", 8), ("tvm-mine", 1), ("tvm-metaschedule", 2)]
    assert table(save(tmp_path / "run.jsonl", *(line("a", *each) for each in times)))["a"]["speed-up"] == 0.5


def test_a_program_that_has_changed_loses_its_earlier_times(tirproof, table, tmp_path):
    save(tmp_path / "old.jsonl", *(each | {"digest": "1"} for each in NET))
    save(
        tmp_path / "new.jsonl",
        line("a", "mine", 8, digest="2"),
        line("b", "mine", 8, digest="1"),
        date="2027",
    )
    rows = table(tmp_path)
    assert (rows["a"]["onednn (ms)"], rows["a"]["speed-up"], rows["b"]["speed-up"]) == (None, None, 0.25)
    assert "left out: 3 times of programs that have changed" in tirproof("report", tmp_path).stdout


def test_columns_baseline_and_metric(table, tmp_path):
    run = save(tmp_path / "run.jsonl", *NET)
    chosen = ["--column", "onednn=oneDNN", "--column", "mine", "--column", "shape"]
    assert table(run, *chosen, "--baseline", "onednn")["b"] == {
        "layer": "b",
        "shape": "matmul 8x8x8",
        "oneDNN (ms)": 8,
        "mine (ms)": 4,
        "speed-up": 2,
        "verdict": "proved",
    }
    # A library that is not shown still sets the pace.
    assert table(run, *chosen)["b"]["speed-up"] == 0.5
    assert table(run, "--metric", "speedup", "--baseline", "naive")["b"]["eigen"] == 25
    assert table(run, "--metric", "rate")["b"]["mine (GFLOP/s)"] == 0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--baseline", "oneDNN"], "they have eigen, mine, naive and onednn"),
        (["--column", "nobody=x"], "--column nobody: no run has that system"),
        (["--column", "mine=x", "--column", "eigen=x"], "two columns would have that heading"),
        (["--threads", "4"], "no run was timed on that many"),
        (["--label", "a", "--label", "b"], "one --label for each"),
        (["--table", "audit"], "no table of the kind audit"),
        (["-o", "{}/table.pdf"], "table.pdf: a report is one of"),
    ],
)
def test_bad_options(tirproof, tmp_path, options, words):
    done = tirproof(
        "report", save(tmp_path / "run.jsonl", *NET), *(each.format(tmp_path) for each in options)
    )
    assert (done.returncode, done.stdout, len(list(tmp_path.iterdir()))) == (
        2,
        "",
        1,
    ) and words in done.stderr


def test_a_mean_says_what_it_lacks(tirproof, table, tmp_path):
    refuted = line("c", "mine", None, verdict="refuted", note="C[0] differs")
    run = save(tmp_path / "run.jsonl", *NET, refuted, line("c", "onednn", 4), line("a", "yours", 0.1))
    rows = table(run)
    mean, counts = rows["geometric mean"], rows["layers measured"]
    assert (mean["mine (ms)"], mean["onednn (ms)"], mean["mine speed-up"]) == pytest.approx((None, 4, 1))
    assert (counts["mine speed-up"], counts["onednn (ms)"], counts["yours (ms)"]) == (2, 3, 1)
    assert rows["c"]["verdict"] == "refuted" and "mine at c: C[0] differs" in rows["notes"]
    text = tirproof("report", run, "--metric", "speedup", "--as", "markdown").stdout
    assert "| c | refuted |" in text and "**" not in re.search("geometric mean.*", text)[0]


def test_intervals_cover_the_truth(table, tmp_path):
    noise = random.Random(1)
    lines = [
        sampled(f"l{i}", name, [median * noise.lognormvariate(0, 0.1) for _ in range(15)])
        for i in range(100)
        for name, median in [("mine", 1), ("onednn", 2)]
    ]
    rows = table(save(tmp_path / "run.jsonl", *lines))
    for column, truth in [("mine (ms)", 1), ("speed-up", 2)]:
        ends = [(rows[f"l{i}"][f"{column} low"], rows[f"l{i}"][f"{column} high"]) for i in range(100)]
        assert 88 <= sum(low <= truth <= high for low, high in ends) <= 99
    # The standard error of a median is 1.25 sigma / sqrt(n), and this is a mean of 100 ratios of two.
    mean = rows["geometric mean"]
    expected = 2 * 1.96 * 1.25 * 0.1 / math.sqrt(15) * math.sqrt(2 / 100)
    assert math.log(mean["speed-up high"] / mean["speed-up low"]) == pytest.approx(expected, rel=0.2)


def test_intervals_are_shown_only_where_there_are_samples(tirproof, tmp_path):
    lines = sampled("a", "mine", [0.9, 1, 1, 1, 1.2, 0.9, 1.2]), sampled("a", "onednn", [2, 2.1, 1.9, 2])
    run = save(tmp_path / "run.jsonl", *lines)
    assert (
        "| a | **1.00** ±20% | 2.00 | 2.00 | proved |" in tirproof("report", run, "--as", "markdown").stdout
    )
    [row] = csv.DictReader(tirproof("report", run, "--as", "csv").stdout.splitlines())
    assert (row["mine (ms) low"], row["mine (ms) high"]) == ("0.900", "1.20")
    assert "±" not in tirproof("report", run, "--no-intervals").stdout


def test_runs_merge(tirproof, table, tmp_path):
    save(tmp_path / "z.jsonl", *NET[:2], line("b", "mine", None, verdict="refuted"), line("b", "onednn", 6))
    later = line("a", "yours", 1), line("a", "onednn", 3), line("b", "mine", 2), line("a", "mine", None)
    save(tmp_path / "a.jsonl", *later, date="2026-01-02")
    rows = table(tmp_path)
    assert [rows["a"][name] for name in ("mine (ms)", "onednn (ms)", "mine speed-up", "yours speed-up")] == [
        1,
        3,
        2,
        3,
    ]
    assert (rows["b"]["mine speed-up"], rows["b"]["verdict"]) == (3, "proved")
    assert "baseline of its own run" in rows["notes"] and "another run in 1 speed-up" in rows["notes"]
    assert tirproof("report", tmp_path, "--strict").returncode == 0


def test_of_runs_in_one_second_the_last_counts(table, tmp_path):
    for name, time in [("old2.jsonl", 1), ("old10.jsonl", 2), ("jsonl", 3)]:
        save(tmp_path / f"bench-cpu.{name}", line("a", "mine", time))
        assert table(tmp_path)["a"]["mine (ms)"] == time


def test_a_serial_kernel_stands_for_more_threads(table, tmp_path):
    lines = line("a", "mine", 4), line("a", "onednn", 1, threads=2)
    rows = table(save(tmp_path / "run.jsonl", *lines, threads="2"))
    assert rows["a"]["speed-up"] == 0.25 and "mine use one thread" in rows["notes"]


@pytest.mark.parametrize("form", ["terminal", "markdown", "csv", "latex", "html", "json", "svg"])
def test_two_machines_are_labelled(tirproof, tmp_path, form):
    save(tmp_path / "1.jsonl", *NET)
    save(tmp_path / "2.jsonl", *NET, cpu="Beta")
    text = tirproof("report", tmp_path, "--column", "mine", "--table", "layers", "--as", form).stdout
    body = "".join(each for each in text.splitlines() if "clock: " not in each or form == "json")
    assert "Alpha" in body and "Beta" in body


def test_clocks_and_labels_keep_runs_apart(table, tmp_path):
    runs = (
        save(tmp_path / "1.jsonl", *NET),
        save(tmp_path / "2.jsonl", line("a", "mine", 7), clock="CPU time"),
    )
    row = table(*runs)["a"]
    assert (row["Alpha, clock: wall: mine (ms)"], row["Alpha, clock: CPU time: mine (ms)"]) == (1, 7)
    row = table(runs[0], save(runs[1], line("a", "mine", 7)), "--label", "before", "--label", "after")["a"]
    assert (row["before: mine (ms)"], row["after: mine (ms)"]) == (1, 7)


def test_compare_says_what_differs(tirproof, tmp_path):
    old, new = save(tmp_path / "old.jsonl", *NET), save(tmp_path / "new.jsonl", *NET, cpu="Beta", clock="CPU")
    for form in ("terminal", "markdown", "latex", "html", "json"):
        text = tirproof("report", "--compare", old, new, "--as", form).stdout
        assert "cpu, which was Alpha and is Beta" in text and "clock, which was wall and is CPU" in text
    rows = csv.DictReader(tirproof("report", "--compare", old, new, "--as", "csv").stdout.splitlines())
    assert {(row["table"], row["differs"]) for row in rows} == {
        ("comparison (old: Alpha; new: Beta)", "cpu, clock")
    }
    assert "differ" not in tirproof("report", "--compare", old, old).stdout


def test_compare_says_which_programs_differ(tirproof, tmp_path):
    def run(name, *digests):
        lines = [line(layer, "mine", 1, digest=digest) for layer, digest in zip("abc", digests, strict=True)]
        return save(tmp_path / name, *lines)

    runs = run("old.jsonl", "1", "1", ""), run("new.jsonl", "2", "1", "1")
    rows = csv.DictReader(tirproof("report", "--compare", *runs, "--as", "csv").stdout.splitlines())
    assert [row["differs"] for row in rows] == ["program", "", ""]
    assert "differ in the program of matmul at 8x8x8" in tirproof("report", "--compare", *runs).stdout


def test_integer_kernels_have_their_own_unit_and_ceiling(table, tmp_path):
    lines = (
        line("f", "mine", 1),
        line("i", "mine", 1, unit="op", ceiling="int8"),
        line("n", "mine", 1, unit="op"),
    )
    run = save(tmp_path / "run.jsonl", *CEILINGS, *lines)
    rows = table(run, kind="kernels")
    assert [[rows[layer][name] for name in ("GFLOP/s", "GOP/s", "of ceiling (%)")] for layer in "fin"] == [
        [2, None, 50],
        [None, 2, 12],
        [None, 2, None],
    ]
    assert table(run, kind="ceilings")["int8"]["GOP/s"] == 16
    rows = table(run, "--metric", "rate")
    assert (rows["i"]["unit"], rows["geometric mean"]["mine"]) == ("GOP/s", None)


def test_bars_share_a_scale_and_have_a_line_at_one(tirproof, tmp_path):
    lines = [
        sampled("a", name, [time * share for share in (0.9, 0.95, 1, 1.05, 1.1)], suite=suite)
        for suite, ratio in [("one", 0.99), (HOSTILE, 1.91)]
        for name, time in [("mine", 1), ("onednn", ratio)]
    ]
    done = tirproof("report", save(tmp_path / "run.jsonl", *CEILINGS, *lines), "--plots", tmp_path)
    assert done.returncode == 0, done.stderr
    plot = ElementTree.parse(tmp_path / "suites.svg").getroot()
    bars = [bar for bar in plot.findall("{*}rect") if "mine:" in "".join(bar.itertext())]
    ones = [path.get("d") for path in plot.findall("{*}path") if path.get("stroke-dasharray")]
    units = [float(one[1:].split()[0]) - float(bar.get("x")) for bar, one in zip(bars, ones, strict=True)]
    assert units[0] == pytest.approx(units[1], abs=0.2)
    assert [float(bar.get("width")) / units[0] for bar in bars] == pytest.approx([0.99, 1.91], abs=0.01)
    assert sum(path.get("stroke") == "#000" for path in plot.findall("{*}path")) == 2 * 3
    assert {HOSTILE, "speed-up over onednn"} <= set(plot.itertext())
    texts = [text.text for text in ElementTree.parse(tmp_path / "roofline.svg").findall("{*}text")]
    assert {"one a", "fma: 4.00 GFLOP/s", "memory: 1.00 GB/s"} <= set(texts)


def test_the_page_opens_with_its_summary(tirproof, tmp_path):
    page = tirproof("report", save(tmp_path / "run.jsonl", *NET), "--as", "html").stdout
    parts = ["8 kernels on Alpha", "<h2>summary", "<svg", "<h2>net on cpu", "<td>wall</td>"]
    assert sorted(parts, key=page.index) == parts


def test_every_table_fits_a_paper(tirproof, typeset, tmp_path):
    long_name = "an_unreasonably_long_name_of_a_layer" + "W" * 60
    many = [line(f"layer {i}", name, 1 + i, suite="long") for i in range(120) for name in ("mine", "onednn")]
    wide = [sampled("a", f"library number {i}", [1, 2, 3, 4, 5], suite="wide") for i in range(20)]
    suites = [line("a", "mine", 1, suite=f"suite {i}") for i in range(30)]
    named = [line(name, name, 1, suite=name, note=name * 60) for name in (HOSTILE, long_name)]
    save(tmp_path / "1.jsonl", *NET, *many, *wide, *suites, *named, cpu=long_name)
    save(tmp_path / "2.jsonl", *NET, cpu=HOSTILE)
    kinds = [word for kind in ("summary", "layers", "machines", "kernels") for word in ("--table", kind)]
    fitted = tirproof("report", tmp_path, *kinds, "--as", "latex").stdout
    labels = re.findall(r"\\label{(.*)}", fitted)
    assert "tab:net" in labels and len(set(labels)) == len(labels) == fitted.count("\\caption")
    assert all(fitted.count(f"\nlayer {i} &") == 3 for i in range(120))
    # With no graphicx, nothing is scaled.
    typeset(fitted, packages="booktabs")
    narrow = tirproof("report", tmp_path, "--width", "column", "--as", "latex").stdout
    assert "table*" not in narrow
    typeset(narrow)
    typeset(fitted, options="")
