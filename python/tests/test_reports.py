"""`tirproof.report`."""

import json

import pytest

import tirproof

TIMES = [("a", "mine", 1), ("a", "onednn", 2), ("b", "mine", 1), ("b", "onednn", 8)]
LINES = [
    {"format": 1, "kind": "machine", "cpu": "<Alpha>"},
    *(
        {"format": 1, "suite": "net", "layer": layer, "workload": "add", "shape": "8x8", "variant": variant}
        | {"baseline": variant != "mine", "seconds": time / 1e3}
        for layer, variant, time in TIMES
    ),
]


def test_a_report_is_data_and_documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-my run.jsonl").write_text("".join(json.dumps(line) + "\n" for line in LINES))
    report = tirproof.report("-my run.jsonl", columns={"mine": "Ours"}, baseline="onednn")
    monkeypatch.chdir("/")
    assert report.passed and [table.kind for table in report.tables] == [
        "summary",
        "layers",
        "machines",
        "kernels",
    ]
    frame = report.to_pandas().set_index("layer")
    assert list(frame.columns) == ["table", "Ours (ms)", "speed-up"]
    assert list(frame["speed-up"]) == pytest.approx([2, 8, 4])
    assert "geometric mean" in repr(report) and "\\begin{table*}" in report.to_latex(width="page")
    shown = report._repr_html_()
    assert "&lt;Alpha&gt;" in shown and "<svg" in shown and "<html" not in shown
    report.save(tmp_path / "table.md")
    assert (tmp_path / "table.md").read_text() == report.to_markdown()
    report.save_plots(tmp_path)
    assert (tmp_path / "suites.svg").exists()
    with pytest.raises(tirproof.InputError, match="a report is one of"):
        report.save(tmp_path / "table.xlsx")


def test_lines_need_no_file():
    slower = [line | {"seconds": 1.0} if line.get("variant") == "mine" else line for line in LINES]
    report = tirproof.report(iter(LINES), slower, compare=True)
    assert not report.passed and list(report.to_pandas()["change"]) == ["SLOWER", "within noise"] * 2
    with pytest.raises(tirproof.InputError, match="no run has that system"):
        tirproof.report(LINES, baseline=["eigen"])
