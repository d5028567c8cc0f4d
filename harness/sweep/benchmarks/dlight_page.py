"""Confirms each finding of some sweeps of dlight with TVM alone, and prints the tables of results/dlight.md.

usage: dlight_page.py FOLDER, in which results/measure.sh put a folder for each sweep
"""

import json
import multiprocessing
import re
import runpy
import signal
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import tvm

CORPORA = Path(__file__).parents[3] / "corpora"
RULES = runpy.run_path(str(CORPORA / "schedulers/dlight_rules.py"))
MARGIN = 1 << 16
# These are proved, so the test of a finding must pass them.
CONTROLS = [("low_batch_relu", "32x128x3", "low_batch"), ("rms_norm", "3x5", "schedule")]

Case = dict[str, Any]


def program_of(case: Case) -> tuple[Any, int | None]:
    """And the batch, which follows the constant sizes where it is symbolic."""
    (folder,) = CORPORA.glob(f"[ws]*/{case['workload']}/")
    text = (folder / "program.py").read_text()
    sizes = [int(size) for size in case["shape"].split("x")]
    for name in json.loads((folder / "workload.json").read_text())["sizes"]:
        text = re.sub(rf"^{name} = \d+", f"{name} = {sizes.pop(0)}", text, flags=re.M)
    constants: dict[str, Any] = {}
    head, _, function = text.partition("@T.prim_func")
    exec(head, constants)
    return tvm.script.from_source("@T.prim_func" + function, constants), sizes[0] if sizes else None


def for_cpu(function: Any, batch: int | None) -> Any:
    """Threads run in turn."""
    text = tvm.IRModule({"main": function.with_attr("global_symbol", "main")}).script()
    text = re.sub(r'T\.thread_binding\((.*), thread="[^"]*"', r"T.serial(\1", text)
    text = re.sub(r', scope="[^"]*"', "", text)
    text = re.sub(r'"?\bbatch\b"?', str(batch), re.sub(r".*\bbatch = .*\n", "", text))
    return tvm.script.from_source(text)


def run(module: Any) -> tuple[list[Any], bool]:
    """Gives the arrays, and whether a margin round one was written."""
    random = np.random.default_rng(0)
    arrays, margins = [], []
    for buffer in module["main"].params:
        shape = [int(extent) for extent in buffer.shape]
        size = int(np.prod(shape))
        room = np.full(size + 2 * MARGIN + 16, np.nan, "float32")
        start = MARGIN + -room.ctypes.data % 64 // 4
        arrays.append(room[start : start + size].reshape(shape))
        margins += [room[:start], room[start + size :]]
        arrays[-1][...] = random.uniform(-1, 1, shape)
    kernel = tvm.compile(module, target="llvm").jit()
    # A store out of bounds may reach a loop's counter.
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    kernel(*map(tvm.runtime.from_dlpack, arrays))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return arrays, not all(np.isnan(margin).all() for margin in margins)


def goes_wrong(case: Case) -> bool:
    program, batch = program_of(case)
    result = RULES[case["rule"]](program).mod["main"]
    wanted, _ = run(for_cpu(program, batch))
    got, overran = run(for_cpu(result, batch))
    return overran or not all(np.allclose(a, b, 1e-3, 1e-3) for a, b in zip(got, wanted, strict=True))


def confirmation(case: Case) -> str:
    if case["finding"] == "scheduler-error":
        program, _ = program_of(case)
        try:
            RULES[case["rule"]](program)
        except Exception as error:  # noqa: BLE001
            if case["clue"].startswith(type(error).__name__):
                return "raises"
    elif case["finding"] == "wrong-schedule":
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            try:
                if child.submit(goes_wrong, case).result():
                    return "runs wrongly"
            except BrokenProcessPool:
                return "crashes or never ends"
    return "is not confirmed"


def main() -> None:
    for workload, shape, rule in CONTROLS:
        control = {"finding": "wrong-schedule", "workload": workload, "shape": shape, "rule": rule}
        assert confirmation(control) == "is not confirmed", f"the test itself fails {workload} {shape}"
    sweeps = [
        "| Rules | Workloads | Shapes | Proved | Refuted | Raised | Unknown | Declined |",
        "|---|---|" + "--:|" * 6,
    ]
    groups: dict[str, list[Case]] = defaultdict(list)
    shrunk = {}
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        records = [json.loads(line) for line in (folder / "sweep.jsonl").read_text().splitlines()]
        cases = {record["index"]: record for record in records if record["kind"] == "sweep-case"}
        rule = folder.name.partition("-")[0]
        names = sorted({case["workload"] for case in cases.values()})
        ends = Counter(case["verdict"] or case["note"] or "raised" for case in cases.values())
        counts = [len(cases), *(ends[end] for end in ("proved", "refuted", "raised", "unknown", "declined"))]
        listed = ", ".join(f"`{name}`" for name in names) if len(names) < 8 else f"The {len(names)} defaults"
        sweeps.append(f"| `{rule}` | {listed} | {' | '.join(f'{count:,}' for count in counts)} |")
        for case in cases.values():
            if "finding" in case:
                groups[case["clue"]].append(case | {"rule": rule})
        for saved in (record for record in records if record["kind"] == "sweep-saved"):
            case = cases[saved["index"]]
            shrunk[case["clue"]] = f"`{case['workload']}` {saved['shape']}"
    print("\n".join(sweeps))
    print("\n| Finding | Shrunk to | Cases | With TVM alone |\n|---|---|--:|---|")
    for clue, found in sorted(groups.items()):
        outcomes = Counter(map(confirmation, found))
        words = ", ".join(f"{word} ({count})" for word, count in sorted(outcomes.items()))
        print(f"| {clue.replace('tvm/s_tir/dlight/', '')} | {shrunk[clue]} | {len(found)} | {words} |")


if __name__ == "__main__":
    main()
