# TVM builds this program wrongly. The script needs only NumPy and TVM.
# Exit status: 1 if the fault showed, 0 if this run did not show it, 2 if the program cannot run here.
import difflib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tvm

PROGRAM = ""
CASE: dict[str, Any] = {}
MARGIN = 1024


@tvm.instrument.pass_instrument
class ShowPass:
    def run_before_pass(self, module: Any, info: Any) -> None:
        if info.name.rpartition(".")[2] in CASE["passes"]:
            self.before = module.script().splitlines()

    def run_after_pass(self, module: Any, info: Any) -> None:
        if info.name.rpartition(".")[2] in CASE["passes"]:
            after = module.script().splitlines()
            print(*difflib.unified_diff(self.before, after, "before", info.name, lineterm=""), sep="\n")


parsed = tvm.script.from_source(PROGRAM)
function = next(iter(parsed.functions.values())) if isinstance(parsed, tvm.IRModule) else parsed
target = tvm.target.Target(CASE["target"])
with tvm.transform.PassContext(config=CASE["config"], instruments=[ShowPass()]):
    built = tvm.compile(tvm.IRModule({"main": function.with_attr("global_symbol", "main")}), target)
device = tvm.cpu() if "cpu" in target.keys else tvm.device(target.kind.name)
if not device.exist:
    print(f"There is no {target.kind.name} device here to run it on.")
    sys.exit(2)

# Each array is followed by a margin, so that a store past its end is seen and does no harm.
arguments, padded = [], {}
for name, (dtype, shape, values) in CASE["inputs"].items():
    flat = np.load(Path(__file__).parent / values) if isinstance(values, str) else np.array(values)
    if shape is None:
        arguments.append(flat.astype(dtype).item())
        continue
    whole = np.concatenate([flat.astype(dtype).ravel(), np.full(MARGIN, 113).astype(dtype)])
    padded[name] = (getattr(tvm.runtime, "tensor", None) or tvm.nd.array)(whole, device)
    arguments.append(padded[name]._create_view(shape))
built.jit().main(*arguments)

faults = []
for name, tensor in padded.items():
    result, shape = tensor.numpy(), CASE["inputs"][name][1]
    if (result[-MARGIN:] != np.array(113).astype(result.dtype)).any():
        faults.append(f"it stores past the end of {name}")
    start, expected = CASE["expected"].get(name, (0, []))
    got, wanted = result[start : start + len(expected)].astype(float), np.array(expected, float)
    wrong = np.flatnonzero(~np.isclose(got, wanted, CASE["tolerance"], CASE["tolerance"], equal_nan=True))
    for first in wrong[:1]:
        element = json.dumps([int(index) for index in np.unravel_index(start + first, shape)])
        faults.append(f"{name}{element} is {got[first]}, and should be {wanted[first]}")
print(*faults or ["This run did not show it. Such a fault depends on timing and memory."], sep="\n")
sys.exit(1 if faults else 0)
