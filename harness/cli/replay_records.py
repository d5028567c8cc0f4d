"""Replays a MetaSchedule database in TVM, for `tirproof audit --keep-proved`.

Usage: replay_records.py DATABASE RESULTS. The record on line N gives RESULTS/N/before.py and after.py,
or else RESULTS/N/error.txt.
"""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any


def tvm_module(current: str, older: str) -> Any:
    """A module of TVM's, wherever this version keeps it."""
    try:
        return importlib.import_module(current)
    except ImportError:
        return importlib.import_module(older)


def replay(record: str, workloads: list[str], folder: Path) -> None:
    meta_schedule = tvm_module("tvm.s_tir.meta_schedule", "tvm.meta_schedule")
    index, body = json.loads(record)
    workload = meta_schedule.database.Workload.from_json(json.loads(workloads[index]))
    (folder / "before.py").write_text(workload.mod.script(), encoding="utf-8")
    schedule = tvm_module("tvm.s_tir", "tvm.tir").Schedule(workload.mod)
    trace = meta_schedule.database.TuningRecord.from_json(body, workload).trace
    trace.apply_to_schedule(schedule, remove_postproc=False)
    (folder / "after.py").write_text(schedule.mod.script(), encoding="utf-8")


def replay_apart(record: str, workloads: list[str], folder: Path) -> None:
    """In a process of its own, since a bad trace can crash TVM."""
    folder.mkdir(parents=True)
    child = os.fork()
    if child == 0:
        try:
            replay(record, workloads, folder)
        except Exception as error:  # noqa: BLE001 - TVM raises many kinds, and each is the record's verdict
            cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            (folder / "error.txt").write_text(cause[:400], encoding="utf-8")
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        (folder / "error.txt").write_text("it crashed", encoding="utf-8")


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")


def main(database: Path, results: Path) -> None:
    records = lines_of(database / "database_tuning_record.json")
    try:
        tvm_module("tvm.s_tir.meta_schedule", "tvm.meta_schedule")
    except ImportError as error:
        sys.exit(str(error))
    # Registering the tensor-core intrinsics takes TVM many seconds.
    if any("mma_" in record for record in records):
        tvm_module("tvm.s_tir.tensor_intrin.cuda", "tvm.tir.tensor_intrin.cuda")
    workloads = [line for line in lines_of(database / "database_workload.json") if line.strip()]
    for number, record in enumerate(records, start=1):
        if record.strip():
            replay_apart(record, workloads, results / str(number))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
