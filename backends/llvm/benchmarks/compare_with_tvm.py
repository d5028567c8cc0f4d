"""Times our code against TVM's on the scheduled programs of the tuned-cpu cases, and prints Markdown.

Both compile the same after.py for the host CPU and run on one thread, on the same arrays, taking turns. The
figure is the least CPU time of a batch. The exit status is 1 if results differ or a target is missed.
"""

from __future__ import annotations

import argparse
import ctypes
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

os.environ["TVM_NUM_THREADS"] = "1"

import numpy as np
import tvm

LEAST_MEAN = 1.0
LEAST_RATIO = 0.5
BATCH_SECONDS = 0.005
CASE_SECONDS = 0.5
MOST_ROUNDS = 15

DRIVER = """#include "kernel.h"
int repeat(long calls, void** data) {{
  int status = 0;
  while (calls-- > 0) status |= {name}({arguments});
  return status;
}}
"""


@dataclass(frozen=True)
class Built:
    case: str
    folder: Path
    params: list[tuple[list[int], str]]


@dataclass(frozen=True)
class Result:
    case: str
    ours: float
    theirs: float
    same: bool

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def host_cpu() -> str:
    return str(tvm.target.codegen.llvm_get_system_cpu())


def build(tirproof: str, scratch: Path, case: Path) -> Built:
    """Leaves ours.so and theirs.so in a folder of the case's own."""
    folder = scratch / case.name
    # Printing it again brings an older dialect up to date.
    module = tvm.script.from_source(output_of(tirproof, "apply", case / "after.py"))
    (function,) = module.functions.values()
    buffers = function.params

    output_of(tirproof, "emit", case / "after.py", "--as", "object", "-o", folder / "kernel.o")
    name = re.findall(r"^int (\w+)\(", (folder / "kernel.h").read_text(), re.MULTILINE)[0]
    arguments = ", ".join(f"data[{i}]" for i in range(len(buffers)))
    (folder / "driver.c").write_text(DRIVER.format(name=name, arguments=arguments))
    sources = [folder / "driver.c", folder / "kernel.o"]
    output_of("cc", "-O2", "-shared", "-fPIC", *sources, "-lm", "-o", folder / "ours.so")

    compiled = tvm.compile(module, target=tvm.target.Target({"kind": "llvm", "mcpu": host_cpu()}))
    compiled.mod.write_to_file(str(folder / "theirs.o"))
    output_of("cc", "-shared", folder / "theirs.o", "-lm", "-o", folder / "theirs.so")
    return Built(case.name, folder, [([int(n) for n in b.shape], str(b.dtype)) for b in buffers])


def seconds_per_call(run: Callable[[int], object], calls: int) -> float:
    start = time.thread_time()
    run(calls)
    return (time.thread_time() - start) / calls


def race(built: Built) -> Result:
    random = np.random.default_rng(0)
    # Small integers keep sums exact.
    inputs = [random.integers(-4, 5, shape, np.int8).astype(dtype) for shape, dtype in built.params]
    tensors = [tvm.runtime.tensor(array) for array in inputs]
    addresses = (ctypes.c_void_p * len(tensors))(*[np.from_dlpack(t).ctypes.data for t in tensors])
    our_library = ctypes.CDLL(str(built.folder / "ours.so"))
    their_library = tvm.runtime.load_module(str(built.folder / "theirs.so"))

    def ours(calls: int) -> None:
        if our_library.repeat(ctypes.c_long(calls), addresses) != 0:
            raise RuntimeError(f"{built.case}: our kernel failed")

    def theirs(calls: int) -> None:
        if calls == 1:
            their_library["main"](*tensors)
        else:  # The evaluator loops in C++, after one call of its own.
            their_library.time_evaluator("main", tvm.cpu(), number=calls - 1)(*tensors)

    best, results = [], []
    for run in (ours, theirs):
        for tensor, array in zip(tensors, inputs, strict=True):
            tensor.copyfrom(array)
        best.append(seconds_per_call(run, 1))
        results.append([tensor.numpy() for tensor in tensors])
    same = all(np.allclose(a, b, rtol=1e-4, atol=1e-5) for a, b in zip(*results, strict=True))

    for _ in range(min(MOST_ROUNDS, int(4 * CASE_SECONDS / sum(best)))):
        for which, run in enumerate((ours, theirs)):
            best[which] = min(best[which], seconds_per_call(run, math.ceil(BATCH_SECONDS / best[which])))
    return Result(built.case, best[0], best[1], same)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, default=Path("corpora/cases/tuned-cpu"))
    parser.add_argument("--filter", default="", help="a regular expression to find in the cases' names")
    options = parser.parse_args()
    cases = [path.parent for path in sorted(options.cases.glob("*/after.py"))]
    cases = [case for case in cases if re.search(options.filter, case.name)]
    if not cases:
        parser.error(f"no case under {options.cases} matches")
    tirproof = os.environ.get("TIRPROOF", "build/bin/tirproof")

    print("# Generated code against TVM's\n")
    print(f"`python backends/llvm/benchmarks/compare_with_tvm.py` with TVM {tvm.__version__}", end=" ")
    print(f"(LLVM {tvm.target.codegen.llvm_version_major()}), on one thread of a {host_cpu()} CPU.\n")
    print("| case | ours (µs) | TVM (µs) | our speed over TVM's |\n|---|--:|--:|--:|", flush=True)
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as builders:
            builds = list(builders.map(partial(build, tirproof, Path(scratch)), cases))
        for result in map(race, builds):
            ratio = f"{result.ratio:.2f}" if result.same else "results differ"
            print(
                f"| {result.case} | {result.ours * 1e6:.1f} | {result.theirs * 1e6:.1f} | {ratio} |",
                flush=True,
            )
            results.append(result)

    mean = statistics.geometric_mean(result.ratio for result in results)
    worst = min(results, key=lambda result: result.ratio)
    agreeing = sum(result.same for result in results)
    print(f"\nGeometric mean {mean:.2f}x; lowest {worst.ratio:.2f}x ({worst.case}).", end=" ")
    print(f"The results agree in {agreeing} of {len(results)} cases.")
    return 0 if mean >= LEAST_MEAN and worst.ratio >= LEAST_RATIO and agreeing == len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
