"""Plants each fault in turn, sweeps until it is caught, and prints the table of results/sweep.md.

usage: planted_faults.py [FAULT...]

A fault is a patch under harness/sweep/faults/, whose first line describes it. The patches are applied to a
copy of the checkout in build-faults/, which is kept so that the next run builds less.
"""

import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

MOST_CASES = 2000
FEWEST_CAUGHT = 29
SEED = 1

ROOT = Path(__file__).resolve().parents[3]
COPY = ROOT / "build-faults/source"
BUILD = ROOT / "build-faults/build"
PATCHES = [
    patch
    for area in ("primitives", "lowering", "prover")
    for patch in sorted((ROOT / "harness/sweep/faults" / area).glob("*.patch"))
]


def run(*command: str | Path, passing: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode not in passing:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{done.stdout}{done.stderr}")
    return done


def reset_copy() -> None:
    """Makes the copy equal to the checkout. A file that is equal already keeps its time."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout.split("\0")
    copies = {COPY / name: ROOT / name for name in names if (ROOT / name).is_file()}
    for stale in [path for path in COPY.rglob("*") if path.is_file() and path not in copies]:
        stale.unlink()
    filecmp.clear_cache()
    for copy, original in copies.items():
        if not copy.exists() or not filecmp.cmp(original, copy, shallow=False):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, copy)


def first_finding(patch: Path | None) -> dict[str, Any] | None:
    reset_copy()
    if patch:
        run("git", "apply", "--unidiff-zero", f"--directory={COPY.relative_to(ROOT)}", patch)
    run("cmake", "--build", BUILD, "--target", "tirproof", "--parallel", str(len(os.sched_getaffinity(0))))
    with tempfile.TemporaryDirectory() as out:
        options = ["--json", "--max-findings=1", f"--count={MOST_CASES}", f"--seed={SEED}", f"--out={out}"]
        done = run(BUILD / "bin/tirproof", "sweep", *options, passing=(0, 1))
    return json.loads(done.stdout.splitlines()[0]) if done.returncode == 1 else None


def main(chosen: list[str]) -> int:
    if unknown := set(chosen) - {patch.stem for patch in PATCHES}:
        sys.exit(f"no patch under harness/sweep/faults/ is named {', '.join(sorted(unknown))}\n\n{__doc__}")
    patches = [patch for patch in PATCHES if patch.stem in chosen or not chosen]
    reset_copy()
    settings = ["-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG", "-DTIRPROOF_PCH=ON", "-DTIRPROOF_TESTS=OFF"]
    deps = os.environ.get("TIRPROOF_DEPS", ROOT / ".deps")
    run("cmake", "-G", "Ninja", "-S", COPY, "-B", BUILD, *settings, f"-DTIRPROOF_DEPS={deps}")
    if not chosen and first_finding(None):
        sys.exit("the sweep has a finding with no fault planted")
    print("| Planted in | Fault | Caught at case | As | Steps after shrinking |\n|---|---|--:|---|---|")
    lengths = []
    for patch in patches:
        cells = "missed | |"
        if found := first_finding(patch):
            lengths.append(len(found["steps"]))
            cells = f"{found['index'] + 1} | {found['finding']} | {', '.join(found['steps']) or 'none'}"
        description = patch.read_text().partition("\n")[0]
        print(f"| {patch.parent.name} | `{patch.stem}`: {description} | {cells} |", flush=True)
    print(f"\n{len(lengths)} of {len(patches)} faults are caught within {MOST_CASES} cases", end="")
    print(f", and shrink to a median of {statistics.median(lengths):g} steps." if lengths else ".")
    return 0 if len(lengths) >= (len(chosen) or FEWEST_CAUGHT) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
