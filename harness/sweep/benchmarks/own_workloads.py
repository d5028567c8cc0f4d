"""How fast a user's workloads are swept beside ours, as a Markdown table.

usage: own_workloads.py [CASES]
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CORPORA = Path(__file__).parents[3] / "corpora"
REFERENCE = "import numpy as np\n\ndef reference(a, b):\n    return np.maximum(a @ b, 0)\n"


def sweep(count: int, *workloads: str | Path) -> tuple[float, list[str]]:
    """Cases for each second of CPU time, and the workloads' names."""
    command: list[str | Path] = [
        "tirproof",
        "sweep",
        *workloads,
        f"--count={count}",
        "--jobs=1",
        "--seed=1",
        "--json",
    ]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return count / seconds, list(json.loads(output)["workloads"])


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print("| Workloads | Ours, cases a second | Copies, as a user's | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, names in (
            ("All that have an Eigen reference", []),
            ("`conv2d`", ["conv2d"]),
            ("`mm_relu`", ["mm_relu"]),
        ):
            ours, swept = sweep(count, *names)
            copies = [Path(scratch, name) for name in swept]
            for copy in copies:
                shutil.copytree(CORPORA / "workloads" / copy.name, copy, dirs_exist_ok=True)
            if names == ["mm_relu"]:
                (copies[0] / "reference.py").write_text(REFERENCE)
                title += ", whose copy has a NumPy reference"
            theirs, _ = sweep(count, *copies)
            print(f"| {title} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
