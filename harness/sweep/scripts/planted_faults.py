"""Plants each fault in turn, sweeps until it is caught, and prints the table of results/sweep.md.

usage: planted_faults.py PROGRAM [FAULT...], where PROGRAM was built with -DTIRPROOF_PLANTED_FAULTS=ON
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any

MOST_CASES = 2000
FEWEST_CAUGHT = 25
SEED = 1

# By the name that `planted` is given in the source.
FAULTS = {
    "primitives": {
        "split-guards-two-factors": "a split in three has no guard for its tail",
        "fuse-skips-middle-modulo": "fusing three loops leaves out the middle one's modulo",
        "partitions-overlap": "each piece of `loop_partition` starts one early",
        "halo-dropped": "a region that is read counts as its first element",
        "compute-at-unclipped": "`compute_at` runs a tile past the block's domain",
        "consumer-placed-first": "`index=-2` puts a block before its producer",
        "cache-copy-unguarded": "a cache's copy has no guard for its tail",
        "init-drops-guard": "`decompose_reduction` loses the guard of the init",
        "rfactor-drops-guard": "`rfactor` loses the guard of a split",
        "rfactor-starts-max-at-one": "partial maxima start as partial products would",
        "epilogue-at-every-step": "a fused epilogue runs at each step, as in TVM",
        "inline-into-reduction": "`reverse_compute_inline` accepts a reduction",
        "padding-rounds-down": "`pad_einsum` rounds an extent down",
        "rolling-skips-a-row": "`rolling_buffer` takes one row too many for done",
    },
    "lowering": {
        "init-tests-one-axis": "the init looks at the first reduce axis alone",
        "predicate-keeps-first-part": "`T.where(a and b)` becomes `if a`",
        "allocation-not-sunk": "a temporary is shared by a parallel loop's iterations",
        "tile-one-short": "a compacted buffer is one element too small",
        "store-ignores-mask": "a vector store writes its idle lanes",
        "peel-restarts": "the last piece of a peeled loop starts too early",
        "vector-tail-dropped": "iterations past the last whole vector are lost",
        "floor-division-truncates": "`//` and `%` round towards zero",
        "accumulator-not-stored": "one accumulator stays in its register",
        "unroll-runs-backwards": "an unrolled loop runs in reverse",
    },
    "prover": {
        "prover-skips-race": "concurrent loops count as ordered",
        "prover-skips-clobber": "no store is thought to come between a write and its read",
        "prover-skips-cover": "a reduction may lose terms",
        "prover-trusts-witness": "the store that a read sees is guessed and not checked",
        "prover-ignores-late-init": "an update may come before its init",
        "prover-ignores-allocation": "a buffer outlives the loop that allocates it",
        "prover-bounds-off-by-one": "an index may equal its extent",
        "prover-max-pads-with-zero": "zero is the identity of a maximum",
    },
}


def first_finding(program: str, fault: str) -> dict[str, Any] | None:
    with tempfile.TemporaryDirectory() as out:
        command = [program, "sweep", "--json", "--max-findings=1", f"--count={MOST_CASES}", f"--seed={SEED}"]
        environment = os.environ | {"TIRPROOF_PLANT": fault}
        done = subprocess.run([*command, "--out", out], env=environment, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[0]) if done.returncode == 1 else None


def main(program: str, *chosen: str) -> int:
    if not chosen and first_finding(program, ""):
        sys.exit("the sweep has a finding with no fault planted")
    print("| Planted in | Fault | Caught at case | As | Steps after shrinking |\n|---|---|--:|---|---|")
    lengths, missed = [], 0
    for area, faults in FAULTS.items():
        for fault in [fault for fault in faults if fault in chosen or not chosen]:
            found = first_finding(program, fault)
            cells = "missed | |"
            if found:
                lengths.append(len(found["steps"]))
                cells = f"{found['index'] + 1} | {found['finding']} | {', '.join(found['steps']) or 'none'}"
            missed += found is None
            print(f"| {area} | `{fault}`: {faults[fault]} | {cells} |", flush=True)
    print(f"\n{len(lengths)} of {len(lengths) + missed} faults are caught within {MOST_CASES} cases", end="")
    print(f", and shrink to a median of {statistics.median(lengths):g} steps." if lengths else ".")
    return 0 if len(lengths) >= (len(chosen) or FEWEST_CAUGHT) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
