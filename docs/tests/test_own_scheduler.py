"""Follows own-scheduler.md in an empty folder, from the bug to the typeset table."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from examples import agrees

PAGE = (Path(__file__).parents[1] / "own-scheduler.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.S | re.M)
FILES = {"python": "mine.py", "json": "mlp.json"}


def follow(session, folder, missing):
    for part in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, shown = part.partition("\n")
        words = shlex.split(command)[1:]
        done = subprocess.run(
            [os.environ["TIRPROOF"], *words, *(["--quick", "--no-ceilings"] if words[0] == "bench" else [])],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == int("wrong-schedule:" in shown), done.stdout + done.stderr
        if words[0] == "bench":
            machine = json.loads((folder / "run/bench-cpu.jsonl").read_text().splitlines()[0])
            if not {"onednn", "openblas"} <= machine.keys():
                missing("the program was built without oneDNN or OpenBLAS")
        assert agrees(shown, done.stdout, command), done.stdout


def test_from_a_bug_to_a_table(tmp_path, typeset, missing):
    pytest.importorskip("tirproof._core")
    scheduler = tmp_path / FILES["python"]
    for language, text in BLOCKS[:-1]:
        if language in FILES:
            (tmp_path / FILES[language]).write_text(text)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            scheduler.write_text(scheduler.read_text().replace(old, new))
        else:
            follow(text, tmp_path, missing)
    assert len(scheduler.read_text().splitlines()) == 20
    table = (tmp_path / "table.tex").read_text()
    assert all(words in table for words in (r"\begin{table}", r"\label{tab:mlp}", "over oneDNN", r"\pm"))
    options, packages, body = re.match(
        r".*\[(.*)\]{article}\n\\usepackage{(.*)}\n.*\n((?s:.*))\\end", BLOCKS[-1][1]
    ).groups()
    typeset(body, options, packages)
