"""What `sweep`, `bench`, `report` and `tune` stand on: the child program, pickled functions, and tables."""

import importlib.util
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

import tirproof
from tirproof import _command
from tirproof._pickled import write_function
from tirproof._table import Table

EPILOGUE = Path(__file__).parents[2] / "corpora/cases/reports/epilogue-relu-every-step"


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    def install(script):
        path = tmp_path / "program"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setattr(_command, "PROGRAM", path)

    return install


def test_a_refutation_is_a_result_and_bad_input_an_exception(capsys):
    seen = []
    pair = EPILOGUE / "before.py", EPILOGUE / "after.py"
    output = _command.run("prove", *pair, json=True, exact=False, timeout=30, on_record=seen.append)
    assert (output.status, [each["verdict"] for each in output.records]) == (1, ["refuted"])
    assert seen == output.records
    with pytest.raises(tirproof.InputError, match=r"^-no such\.py"):
        _command.run("check", "-no such.py")
    assert capsys.readouterr().err == ""


def test_keywords_become_flags(fake_program):
    fake_program("printf '%s\\n' \"$@\"")
    output = _command.run(
        "sweep", "a b", seed=0, max_alike=-1, as_="", quick=True, no=None, size={"n": 3}, threads=(1, 2)
    )
    assert output.text.splitlines() == [
        *["sweep", "--seed=0", "--max-alike=-1", "--as", "", "--quick", "--size=n=3"],
        *["--threads=1", "--threads=2", "--", "a b"],
    ]


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("printf 'unknown: too\\nhard\\n' >&2; exit 3", tirproof.Unsupported, "^too\nhard$"),
        ("echo 'a bug in tirproof: oops' >&2; exit 4", RuntimeError, "^oops$"),
        ("echo 'a flag is missing' >&2; exit 2", tirproof.InputError, "a flag is missing"),
        ("kill -KILL $$", RuntimeError, "Killed"),
    ],
)
def test_each_way_to_give_up_has_its_exception(fake_program, script, kind, message):
    fake_program(script)
    with pytest.raises(kind, match=message):
        _command.run("sweep")


def test_notes_reach_the_caller(fake_program, capsys):
    fake_program("echo 'warning: busy' >&2; echo 'error: of a scheduler' >&2; exit 3")
    assert _command.run("bench").status == 3
    assert capsys.readouterr().err == "warning: busy\nerror: of a scheduler\n"


def test_ctrl_c_ends_the_child(fake_program):
    fake_program('echo "{\\"pid\\": $$}"; exec sleep 600')
    seen = []

    def interrupt(record):
        seen.append(record["pid"])
        signal.default_int_handler(signal.SIGINT, None)

    with pytest.raises(KeyboardInterrupt):
        _command.run("sweep", json=True, on_record=interrupt)
    with pytest.raises(ProcessLookupError):
        os.kill(seen[0], 0)


def call_elsewhere(path):
    script = f"import runpy; print(runpy.run_path({str(path)!r})['schedule'](2))"
    done = subprocess.run([sys.executable, "-c", script], cwd="/", capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


@pytest.mark.parametrize("name", ["tripler", "named.by.pytest"])
def test_a_function_of_a_module_is_called_elsewhere(tmp_path, monkeypatch, name):
    file = tmp_path / "it's here" / "tripler.py"
    file.parent.mkdir()
    file.write_text("FACTOR = 3\ndef triple(x):\n    return FACTOR * x\n")
    spec = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setitem(sys.modules, name.partition(".")[0], module)
    spec.loader.exec_module(module)
    assert call_elsewhere(write_function(module.triple, "schedule", tmp_path / "f.py")) == "6"


def test_a_closure_is_saved_with_its_values(tmp_path):
    factor, lock = 7, threading.Lock()
    assert call_elsewhere(write_function(lambda x: factor * x, "schedule", tmp_path / "f.py")) == "14"
    with pytest.raises(tirproof.InputError, match=r"cannot be pickled.*lock"):
        write_function(lambda: lock, "schedule", tmp_path / "g.py")


def test_a_table_converts_and_renders():
    @dataclass
    class Point:
        name: str
        at: dict

    table = Table([Point("<b>", {"x": 1}), {"name": "c", "seconds": 0.123456}], "a & b")
    frame = table.to_pandas()
    assert list(frame.columns) == ["name", "at.x", "seconds"] and frame["seconds"][1] == 0.123456
    assert repr(table) == "a & b\nname  at.x  seconds\n<b>   1\nc           0.1235"
    assert "&lt;b&gt;" in table._repr_html_() and "a &amp; b" in table._repr_html_()
    assert list(Table([], columns=["name"]).to_pandas().columns) == ["name"]
    assert repr(Table([{"n": n} for n in range(130)])).endswith("99\nand 30 more rows")
