"""dlight's rules as schedulers: `--scheduler dlight_rules.py` for a GPU, `dlight_rules.py:cpu` for a CPU."""

import tvm
from tvm.s_tir import dlight

GPU = {"kind": "cuda", "arch": "sm_80", "max_threads_per_block": 1024, "max_shared_memory_per_block": 49152}


def first_that_applies(rules, program, target):
    with tvm.target.Target(target) as entered:
        for rule in rules:
            if (result := rule.apply(program, entered, False)) is not None:
                return result
    return None


def schedule(program):
    gpu = dlight.gpu
    rules = [gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.Transpose(), gpu.GeneralReduction(), gpu.Fallback()]
    return first_that_applies(rules, program, GPU)


def cpu(program):
    return first_that_applies([dlight.cpu.GEMV(), dlight.cpu.Reduction()], program, "llvm")


def low_batch(program):
    return first_that_applies([dlight.gpu.LowBatchGEMV(4)], program, GPU)
