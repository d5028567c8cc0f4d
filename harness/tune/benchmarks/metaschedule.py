"""TVM's MetaSchedule on one thread, for unseen.py. Its cost model needs the package xgboost.

metaschedule.py search PROGRAM FOLDER SECONDS
metaschedule.py race SCHEDULED FOLDER
"""

from __future__ import annotations

import json
import math
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

os.environ["TVM_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.builder.local_builder import default_build, default_export

import tirproof

# With its defaults, which suit many cores and hours, it would finish few rounds in the time.
BATCH = 16
POPULATION = 128
TRIAL_MILLISECONDS = 20

ROUNDS = 15
ROUND_SECONDS = 0.02
TARGET = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": 1})


@derived_object
class Builder(ms.builder.PyBuilder):  # type: ignore[misc]
    """Builds in this process, so that no time goes to starting TVM again for each batch."""

    def build(self, build_inputs: list[Any]) -> list[Any]:
        return [
            ms.builder.BuilderResult(default_export(default_build(each.mod, each.target, None)), None)
            for each in build_inputs
        ]


def search(program: Path, folder: Path, seconds: float) -> None:
    module = tvm.script.from_source(program.read_text())
    runner = ms.runner.LocalRunner(
        evaluator_config=ms.runner.EvaluatorConfig(min_repeat_ms=TRIAL_MILLISECONDS)
    )
    default_build(module, TARGET, None)  # Its imports are not counted.
    end = time.monotonic() + seconds

    @derived_object
    class Stop(ms.measure_callback.PyMeasureCallback):  # type: ignore[misc]
        def apply(self, *_: object) -> None:
            if time.monotonic() > end:
                raise RuntimeError("the time is up")

    try:
        ms.tune_tir(
            module,
            TARGET,
            str(folder),
            max_trials_global=10**6,
            num_trials_per_iter=BATCH,
            builder=Builder(),
            runner=runner,
            cost_model=ms.cost_model.XGBModel(num_warmup_samples=2 * BATCH, num_tuning_cores=1),
            strategy=ms.search_strategy.EvolutionarySearch(population_size=POPULATION),
            measure_callbacks=[*ms.MeasureCallback.create("default"), Stop()],
            num_tuning_cores=1,
            seed=0,
        )
    except RuntimeError as error:
        if "the time is up" not in str(error):
            raise


def noise_for(module: Any) -> list[Any]:
    """Arrays of float32 that start on a cache line."""
    (function,) = module.functions.values()
    arrays = []
    for buffer in function.params:
        shape = [int(n) for n in buffer.shape]
        noise = np.random.default_rng(0).uniform(-1, 1, math.prod(shape) + 16).astype("float32")
        arrays.append(noise[-noise.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape))
    return arrays


def race(scheduled: Path, folder: Path) -> dict[str, float]:
    """Median seconds for one call, in turns. Constant weights are in each side's layout already."""
    records = ms.database.JSONDatabase(work_dir=str(folder)).get_all_tuning_records()
    best = min(records, key=lambda record: statistics.mean(map(float, record.run_secs)))
    module = best.as_measure_candidate().sch.mod
    module = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    our_arguments = noise_for(tvm.script.from_source(scheduled.read_text()))
    their_arguments = list(map(tvm.runtime.from_dlpack, noise_for(module)))
    kernels = {
        "ours": (tirproof.build(scheduled, threads=1), our_arguments),
        "theirs": (tvm.compile(module, target=TARGET).mod["main"], their_arguments),
    }

    def seconds(name: str, calls: int) -> float:
        kernel, arguments = kernels[name]
        kernel(*arguments)
        start = time.perf_counter()
        for _ in range(calls):
            kernel(*arguments)
        return (time.perf_counter() - start) / calls

    calls = {name: math.ceil(ROUND_SECONDS / seconds(name, 1)) for name in kernels}
    rounds = [{name: seconds(name, calls[name]) for name in kernels} for _ in range(ROUNDS)]
    return {"trials": len(records)} | {
        name: statistics.median(each[name] for each in rounds) for name in kernels
    }


if __name__ == "__main__":
    command, program, folder = sys.argv[1:4]
    if command == "search":
        search(Path(program), Path(folder), float(sys.argv[4]))
    else:
        print(json.dumps(race(Path(program), Path(folder))))
