"""Has real TVM make fresh case folders, each with before.py, after.py, and the trace in both forms.

python schedule/tests/tvm_cases.py OUT --kind cuda --count 100
TIRPROOF_CASES=OUT build/bin/schedule_tests --gtest_filter='Corpus.Fresh*'
"""

import argparse
import importlib
import json
import logging
import multiprocessing
import random
import re
from pathlib import Path

import tvm
import tvm_workloads
from tvm.s_tir import Schedule, Trace, dlight
from tvm.s_tir import meta_schedule as ms

CPU = {"kind": "llvm", "num-cores": 8}
GPU = "nvidia/geforce-rtx-3090"


def tuned(rng, kind, target, family):
    name, module = tvm_workloads.pick(rng, family)
    # The others only check the result.
    rewrites = [step for step in ms.postproc.Postproc.create(kind) if "Rewrite" in type(step).__name__]
    generator = ms.space_generator.PostOrderApply(sch_rules=kind, postprocs=rewrites, mutator_probs={})
    seed = rng.randrange(1, 2**30)
    context = ms.TuneContext(
        module, target=tvm.target.Target(target), space_generator=generator, rand_state=seed, num_threads=1
    )
    space = rng.choice(list(context.generate_design_space()))
    sch = Schedule(module, seed=seed)
    Trace(space.trace.insts, {}).simplified(True).apply_to_schedule(sch, remove_postproc=True)
    sch.enter_postproc()
    return name, module, sch if all(step.apply(sch) for step in context.space_generator.postprocs) else None


def by_dlight(rng):
    name, module = tvm_workloads.pick(rng, tvm_workloads.language_model)
    gpu = dlight.gpu
    rules = [gpu.Matmul(), gpu.GEMV(), gpu.LowBatchGEMV(2), gpu.Reduction(), gpu.RMSNorm()]
    rules += [gpu.GeneralReduction(), gpu.Transpose()]
    rng.shuffle(rules)
    with tvm.target.Target(rng.choice([GPU, "nvidia/geforce-gtx-1080-ti", "opencl", "vulkan"])) as target:
        for rule in [*rules, gpu.Fallback()]:
            if sch := rule.apply(module["main"], target, False):
                return f"{type(rule).__name__}-{name}", module, sch
    return name, module, None


def blocks_under(sch, block):
    for child in sch.get_child_blocks(block):
        yield child
        yield from blocks_under(sch, child)


def index_map(rng, rank):
    """Permutes the indices, after it splits one or not."""
    order, split, factor = list(range(rank + 1)), rng.randrange(2 * rank), rng.choice([2, 4])
    rng.shuffle(order)

    def mapped(*indices):
        parts = [*indices, None]
        if split < rank:
            parts[split], parts[rank] = indices[split] // factor, indices[split] % factor
        return [parts[d] for d in order if parts[d] is not None]

    return tvm.tirx.IndexMap.from_func(mapped, ndim=rank)


def random_step(rng, sch):
    blocks = list(blocks_under(sch, sch.get_sblock("root")))
    block, other = rng.choice(blocks), rng.choice(blocks)
    loops, other_loops = sch.get_loops(block), sch.get_loops(other)
    at = rng.randrange(len(loops))
    loop, node = loops[at], sch.get(block)
    read = rng.randrange(max(1, len(node.reads)))
    buffer = rng.choice([("read", read), ("write", 0)])
    scope = rng.choice(["global", "local", "shared"])
    keep = rng.random() < 0.5

    def transform_layout():
        rank = len((node.reads[read] if buffer[0] == "read" else node.writes[0]).region)
        sch.transform_layout(block, buffer, index_map(rng, rank), pad_value=rng.choice([None, 0.0]))

    def map_of_axes(region):
        names = set(re.findall(r"\w+", str(region)))
        used = [d for d, axis in enumerate(node.iter_vars) if axis.var.name in names]
        rng.shuffle(used)
        return tvm.tirx.IndexMap.from_func(lambda *axes: [axes[d] for d in used], ndim=len(node.iter_vars))

    def move(primitive, partners):
        primitive(block, rng.choice(sch.get_loops(rng.choice(partners(block)))), keep, rng.choice([-1, -2]))

    steps = [
        (5, lambda: sch.split(loop, rng.choice([[None, 2], [None, 4], [3, None], [None, 2, 2]]), keep)),
        (3, lambda: sch.fuse(*loops[at : at + rng.choice([2, 3])], preserve_unit_iters=keep)),
        (4, lambda: sch.reorder(*rng.sample(list(loops), min(len(loops), rng.choice([2, 3, 4]))))),
        (6, lambda: move(sch.compute_at, sch.get_consumers)),
        (6, lambda: move(sch.reverse_compute_at, sch.get_producers)),
        (2, lambda: sch.compute_inline(block)),
        (2, lambda: sch.reverse_compute_inline(block)),
        (2, lambda: sch.cache_read(block, read, scope)),
        (2, lambda: sch.cache_write(block, 0, scope)),
        (3, lambda: sch.decompose_reduction(block, loop)),
        (3, lambda: sch.rfactor(loop, rng.choice([0, -1]))),
        (1, lambda: rng.choice([sch.parallel, sch.vectorize, sch.unroll])(loop)),
        (1, lambda: sch.bind(loop, rng.choice(["blockIdx.x", "threadIdx.x", "vthread.x"]))),
        (1, lambda: sch.blockize(loop, keep)),
        (1, lambda: sch.merge(loop, other_loops[at])),
        (1, lambda: sch.add_unit_loop(rng.choice([block, loop]))),
        (1, lambda: sch.loop_partition(loop, [2, None])),
        (1, lambda: sch.reindex(block, buffer)),
        (1, lambda: sch.pad_einsum(block, [rng.choice([1, 8, 16]) for _ in node.iter_vars])),
        (1, lambda: sch.transform_block_layout(block, index_map(rng, len(node.iter_vars)))),
        (1, transform_layout),
        (1, lambda: sch.set_scope(block, 0, scope)),
        (1, lambda: sch.read_at(loop, block, read, scope)),
        (1, lambda: sch.write_at(loop, block, 0, scope)),
        (1, lambda: sch.rolling_buffer(block, 0)),
        (1, lambda: sch.cache_index(block, "global")),
        (1, lambda: sch.cache_inplace(block, read, scope)),
        (1, lambda: sch.cache_read(block, read, scope, [block])),
        (1, lambda: sch.cache_write(block, 0, scope, sch.get_consumers(block)[:1])),
        (1, lambda: sch.reindex_cache_read(block, read, scope, map_of_axes(node.reads[read]))),
        (1, lambda: sch.reindex_cache_write(block, 0, scope, map_of_axes(node.writes[0]))),
        (1, lambda: sch.blockize([block, *sch.get_consumers(block)])),
        (1, lambda: sch.fuse_reduction_epilogue(block, sch.get_consumers(block)[0])),
        (1, lambda: sch.storage_align(block, 0, -1, 32, 1)),
    ]
    rng.choices([step for _, step in steps], [weight for weight, _ in steps])[0]()


def at_random(rng):
    name, module = tvm_workloads.pick(rng, rng.choice([tvm_workloads.general, tvm_workloads.language_model]))
    sch = Schedule(module, error_render_level="none")
    wanted = rng.randint(2, 8)
    for _ in range(60):
        trial = sch.copy()
        try:
            random_step(rng, trial)
        except Exception:  # noqa: BLE001 - TVM refuses a step with errors of many types.
            continue
        sch, wanted = trial, wanted - 1
        if wanted == 0:
            break
    return name, module, sch


KINDS = {
    "cpu": lambda rng: tuned(rng, "llvm", CPU, tvm_workloads.general),
    "cuda": lambda rng: tuned(rng, "cuda", GPU, tvm_workloads.general),
    "wmma": lambda rng: tuned(rng, "cuda-tensorcore", GPU, tvm_workloads.tensor_core),
    "dlight": by_dlight,
    "random": at_random,
}


def write_here(out, kind, seed):
    try:
        name, module, sch = KINDS[kind](random.Random(f"{kind}{seed}"))
    except Exception as error:  # noqa: BLE001
        logging.warning("TVM fails on %s %d: %s", kind, seed, str(error).strip()[-200:])
        return
    if sch is None:
        return
    texts = {
        "before.py": module.script(),
        "schedule.py": f"{sch.trace}\n",
        "schedule.json": json.dumps(sch.trace.as_json(), default=lambda number: number.value),
        "after.py": sch.mod.script(),
    }
    folder = out / f"{kind}-{seed}-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        (folder / file).write_text(text)


def write_case(out, kind, seed):
    """Writes nothing if TVM makes no schedule from this seed. TVM may crash, so it gets its own process."""
    worker = multiprocessing.get_context("fork").Process(target=write_here, args=(out, kind, seed))
    worker.start()
    worker.join(timeout=120)
    worker.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--kind", choices=KINDS, action="append", help="all of them, if none is given")
    parser.add_argument("--count", type=int, default=20, help="seeds for each kind")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for chosen in options.kind or KINDS:
        if chosen != "random":
            importlib.import_module("tvm.s_tir.tensor_intrin")  # slow, so once for all the workers
        for number in range(options.first_seed, options.first_seed + options.count):
            write_case(options.out, chosen, number)
