"""The planted faults still apply. `./dev faults` measures whether they are caught."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PATCHES = sorted((ROOT / "harness/sweep/faults").glob("*/*.patch"))


def test_each_area_has_faults():
    assert {patch.parent.name for patch in PATCHES} == {"primitives", "lowering", "prover"}


@pytest.mark.parametrize("patch", PATCHES, ids=lambda patch: patch.stem)
def test_patch_applies_in_one_place(patch):
    command = ["git", "apply", "--check", "--unidiff-zero", patch]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # A patch has no context, so the lines that it replaces are all that say where it goes.
    text = patch.read_text()
    source = (ROOT / re.search(r"^--- a/(.*)", text, re.MULTILINE)[1]).read_text()
    for hunk in text.split("\n@@")[1:]:
        replaced = "".join(f"\n{line[1:]}" for line in hunk.splitlines() if line.startswith("-"))
        assert source.count(replaced + "\n") == 1
