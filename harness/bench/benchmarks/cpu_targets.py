"""Holds one whole run of `tirproof bench` against the speeds that the CPU kernels aim at, in Markdown.

The exit status is 1 if a target was not measured, or is missed though it lies under the FMA ceiling.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOP_RUNG = "parallel"

# A pattern for workload/shape, our variant, the baseline, and the least ratio of speeds on one thread.
RATIOS = [
    ("mm_relu/128x128x128", "stripes-of-4", "naive", 3.5),
    ("mm_relu/128x128x128", "stripes-of-8", "naive", 5.0),
    ("mm_relu/1024x1024x1024", TOP_RUNG, "eigen", 1.0),
    ("matmul/(512|1024|2048)x.*", TOP_RUNG, "openblas", 0.95),
    ("matmul/1000x.*", TOP_RUNG, "openblas", 0.9),
    ("matmul/(512|1024|2048)x.*", TOP_RUNG, "eigen-gcc", 1.3),
    ("matmul/(512|1024|2048)x.*", TOP_RUNG, "eigen", 1.3),
    ("b?mm_relu/.*", TOP_RUNG, "openblas", 1.0),
    ("conv2d/.*", TOP_RUNG, "onednn", 0.8),
    ("(softmax|rms_norm)/.*", TOP_RUNG, "eigen", 1.0),
]
# The gain from a second thread, as a share of the FMA loop's.
SCALING = [("mm_relu/1024x1024x1024", 0.85), ("matmul/2048x2048x2048", 0.9)]

Row = tuple[str, str, float | None, float, str]


class Run:
    def __init__(self, path: Path) -> None:
        records = [json.loads(line) for line in path.read_text().splitlines()]
        self.machine = next(r for r in records if r.get("kind") == "machine")
        self.fma = {r["threads"]: r["per_second"] for r in records if r.get("name") == "fma"}
        self.speeds: dict[tuple[str, str, int], float] = {
            (f"{r['workload']}/{r['shape']}", r["variant"], r["threads"]): r["flops"] / r["seconds"]
            for r in records
            if r.get("seconds") and r["target"] == "cpu"
        }

    def kernels(self, pattern: str) -> list[str]:
        names = dict.fromkeys(name for name, _, _ in self.speeds)
        return [name for name in names if re.fullmatch(pattern, name)] or [pattern]

    def rows(self) -> Iterator[Row]:
        for pattern, variant, baseline, least in RATIOS:
            for name in self.kernels(pattern):
                ours, theirs = self.speeds.get((name, variant, 1)), self.speeds.get((name, baseline, 1))
                impossible = theirs is not None and least * theirs > self.fma[1]
                note = " (the target is above the FMA ceiling)" if impossible else ""
                yield name, f"{variant} over {baseline}", ours and theirs and ours / theirs, least, note
        for name, least in SCALING:
            one, two = self.speeds.get((name, TOP_RUNG, 1)), self.speeds.get((name, TOP_RUNG, 2))
            share = one and two and (two / one) / (self.fma[2] / self.fma[1])
            yield name, "gain from a second thread over the FMA loop's", share, least, ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the bench-cpu.jsonl that `tirproof bench --out` wrote")
    run = Run(parser.parse_args().results)
    print("# CPU speed targets\n")
    print(f"Ratios of median speeds in one run of `tirproof bench`, on {run.machine['cpu']}.\n")
    print("| kernel | ratio | measured | target | met |\n|---|---|--:|--:|---|")
    missed = 0
    for name, what, ratio, least, note in run.rows():
        met = ratio is not None and ratio >= least
        missed += not met and not note
        figure = "not measured" if ratio is None else f"{ratio:.2f}"
        print(f"| {name} | {what} | {figure} | {least:.2f} | {'yes' if met else 'no' + note} |")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
