"""Times a proof of each tuned-cpu pair against TVM compiling both programs and running each once.

Run it from the repository root, with a Python that has apache-tvm. It prints Markdown. Neither side is
charged for starting its process, and TVM is not charged for parsing or for making the inputs.
"""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import tvm

CASES = Path("corpora/cases/tuned-cpu")
TARGET_RATIO = 20
# An unscheduled program larger than this can run for many minutes, so TVM is charged only for compiling it.
MOST_BYTES_RUN = 4 << 20


def proof_seconds(program: str) -> dict[str, float]:
    command = [program, "audit", str(CASES), "--json", "--jobs", "1"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    records = [json.loads(line) for line in lines]
    return {record["case"]: record["seconds"] for record in records if "case" in record}


def compile_and_run_seconds(source: Path) -> float:
    module = tvm.script.from_source(source.read_text())
    function: Any = module["main"]
    buffers = [function.buffer_map[p] if hasattr(function, "buffer_map") else p for p in function.params]
    arrays = [np.ones([int(extent) for extent in b.shape], str(b.dtype)) for b in buffers]
    arguments = [tvm.runtime.tensor(array) for array in arrays]
    start = time.perf_counter()
    kernel = tvm.compile(module, target="llvm")["main"]
    if sum(array.nbytes for array in arrays) <= MOST_BYTES_RUN:
        kernel(*arguments)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tirproof", default="build/bin/tirproof")
    parser.add_argument("--every", type=int, default=1, help="take only every N-th pair")
    options = parser.parse_args()

    proofs = proof_seconds(options.tirproof)
    # One TVM reads one dialect.
    names = sorted(name for name in proofs if not name.endswith("-v020"))[:: options.every]
    ours = [proofs[name] for name in names]
    theirs = [
        sum(compile_and_run_seconds(CASES / name / f) for f in ("before.py", "after.py")) for name in names
    ]
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"| Pairs | Median proof | Median with TVM {tvm.__version__} | Ratio |")
    print("|--:|--:|--:|--:|")
    times = " | ".join(f"{statistics.median(side) * 1e3:.1f} ms" for side in (ours, theirs))
    print(f"| {len(names)} | {times} | {ratio:.0f}x |")
    return 0 if ratio >= TARGET_RATIO else 1


if __name__ == "__main__":
    raise SystemExit(main())
