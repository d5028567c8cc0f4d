"""Each rule of walls.py fails on a small tree that breaks it."""

import subprocess
import sys
from pathlib import Path

import pytest

SOUND = {
    "low/CMakeLists.txt": "tirproof_library(low)",
    "low/low.h": "",
    "low/low.cpp": '#include "low/detail/a/a.h"',
    "low/detail/a/a.h": '#include "low/low.h"\n#include "low/detail/b/b.h"',
    "low/detail/b/b.h": "",
    "mid/CMakeLists.txt": "tirproof_library(mid PUBLIC tirproof::low PRIVATE tirproof::side)",
    "mid/mid.h": '#include "low/low.h"',
    "side/CMakeLists.txt": "tirproof_library(side TEST_LINKS tirproof::top)",
    "side/side.h": "",
    "side/tests/side_test.cpp": '#include "top/top.h"',
    "top/CMakeLists.txt": "tirproof_library(top PRIVATE tirproof::mid)  # not tirproof::side",
    "top/top.h": '#include "low/low.h"',
    "all/CMakeLists.txt": "tirproof_library(all PRIVATE ${TIRPROOF_LIBRARIES_IN_SIDE})",
    "all/all.h": '#include "side/side.h"',
}


def lint(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    script = Path(__file__).parents[1] / "walls.py"
    done = subprocess.run([sys.executable, script, root], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_sound_tree_passes(tmp_path):
    assert lint(tmp_path, SOUND) == (0, "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"mid/x.cpp": '#include "low/detail/b/b.h"'},
            "mid/x.cpp:1: includes low/detail/b/b.h, which is private",
        ),
        ({"mid/tests/x.cpp": "#include <low/detail/b/b.h>"}, "which is private to low"),
        ({"mid/x.cpp": '#include "../low/detail/b/b.h"'}, "must be named from the root"),
        ({"low/x.h": '#include "low/detail/b/b.h"'}, "a private header, in a public one"),
        ({"top/x.cpp": '#include "side/side.h"'}, "top/CMakeLists.txt does not link tirproof::side"),
        ({"all/x.cpp": '#include "low/low.h"'}, "all/CMakeLists.txt does not link tirproof::low"),
        ({"side/x.cpp": '#include "top/top.h"'}, "side/CMakeLists.txt does not link tirproof::top"),
        ({"low/detail/b/b.cpp": '#include "low/detail/a/a.h"'}, "a cycle among folders: low/detail/"),
        (
            {
                "low/x.cpp": '#include "mid/mid.h"',
                "low/CMakeLists.txt": "tirproof_library(low PUBLIC tirproof::mid)",
            },
            "a cycle among folders",
        ),
        ({"low/x.cpp": '\nbool b = planted("x");'}, "low/x.cpp:2: a planted fault"),
    ],
)
def test_a_breach_fails(tmp_path, change, message):
    status, output = lint(tmp_path, SOUND | change)
    assert status == 1
    assert message in output
