"""Keeps each distinct wrong result of a `sweep --scheduler tvm` as a case, and prints their page.

usage: collect_tvm_findings.py SWEEP_FOLDER CASES_FOLDER

Findings are alike if they blame one primitive for one kind of fault. Of those that TVM confirms, one is
distinct unless another that is alike needs only some of its steps.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# A case that is still longer did not shrink, so its steps do not show that it is distinct.
MOST_STEPS = 8

INTRODUCTION = """# Wrong programs that TVM makes

{scheduler} applied {traces} random CPU traces, skipping the steps that it refused, and tirproof tested each
result. These counts do not depend on the machine.

```sh
tirproof sweep --scheduler tvm --target interp --count {traces} --seed {seed} --max-alike 3 --out OUT
python3 harness/sweep/scripts/collect_tvm_findings.py OUT corpora/cases/tvm-sweep > results/tvm-findings.md
```

`wrong-tvm` means that the interpreter shows a fault in what TVM printed. The traces favour what tuners avoid,
such as tiles that do not divide and rarely used primitives, so the rate says nothing of tuned schedules.
"""

CONFIRMED = """
## Confirmed by running them in TVM

Findings are alike if they blame one primitive for one kind of fault, and the first three of each sort were
shrunk. Each row is a folder of `corpora/cases/tvm-sweep/`; two rows may still share a cause inside TVM. Both
programs were compiled by TVM for the CPU and run on the same inputs, between margins that hold 77.

| Case | Steps | Shape | Traces alike | Run in TVM |
|---|---|---|--:|---|"""

UNCONFIRMED = """
## Not confirmed

In the shrunk cases of these sorts TVM's code gave the same results, or TVM did not compile it. A read out of
bounds, a write past a temporary or a race need not show in one run. They are not kept as cases.

| Primitive | Fault | Traces |
|---|---|--:|"""


def distinct(sweep: Path, saved: list[Record]) -> list[tuple[Record, Record]]:
    kept: list[tuple[Record, Record]] = []
    for record in sorted(saved, key=lambda record: (len(record["steps"]), record["index"])):
        case = json.loads((sweep / record["folder"] / "case.json").read_text())
        is_known = any(set(other["steps"]) <= set(record["steps"]) for other, _ in kept)
        is_unshrunk = bool(kept) and len(record["steps"]) > MOST_STEPS
        if case.get("confirmed_in_tvm") and not is_known and not is_unshrunk:
            kept.append((record, case))
    return kept


def main(sweep: Path, cases: Path) -> None:
    lines = [json.loads(line) for path in sweep.glob("*.jsonl") for line in path.read_text().splitlines()]
    results = {line["index"]: line for line in lines if line["kind"] == "sweep-case"}
    clues = {index: line["clue"] for index, line in results.items() if line.get("finding") == "wrong-tvm"}
    saved = [line for line in lines if line["kind"] == "sweep-saved" and line["folder"]]

    settings = next(line["settings"] for line in lines if line["kind"] == "sweep")
    print(
        INTRODUCTION.format(
            scheduler=settings["scheduler"].replace("tvm", "TVM"), seed=settings["seed"], traces=len(results)
        )
    )
    print("| Outcome | Traces |\n|---|--:|")
    outcomes = Counter(line.get("finding") or line["verdict"] or line["note"] for line in results.values())
    for outcome, count in [*outcomes.most_common(), ("all", len(results))]:
        print(f"| {outcome} | {count} |")

    print(CONFIRMED)
    unconfirmed = []
    for clue, count in sorted(Counter(clues.values()).items()):
        kept = distinct(sweep, [record for record in saved if clues.get(record["index"]) == clue])
        if not kept:
            unconfirmed.append(f"| `{clue.split()[0]}` | {clue.split()[1]} | {count} |")
        for number, (record, case) in enumerate(kept, 1):
            name = clue.replace(" ", "-").replace("_", "-") + (f"-{number}" if number > 1 else "")
            without_inputs = shutil.ignore_patterns("inputs")
            shutil.copytree(sweep / record["folder"], cases / name, ignore=without_inputs, dirs_exist_ok=True)
            steps = ", ".join(record["steps"])
            shape = f"{results[record['index']]['workload']} {record['shape']}"
            seen = case["run_in_tvm"].removeprefix("Compiled with TVM and run, ").rstrip(".")
            print(f"| `{name}` | {steps} | {shape} | {count if number == 1 else ''} | {seen} |")
    print(UNCONFIRMED, *unconfirmed, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
