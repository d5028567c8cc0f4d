"""MetaSchedule's design space for a CPU as a scheduler: each of its sketches, with random decisions."""

import tvm
import tvm.s_tir.tensor_intrin  # TuneContext needs it, and it takes seconds, so let no case wait for it
from tvm.s_tir import meta_schedule

CPU = tvm.target.Target({"kind": "llvm", "num-cores": 4})


def schedule(program, seed):
    context = meta_schedule.TuneContext(
        program, target=CPU, space_generator="post-order-apply", rand_state=seed, num_threads=1
    )
    return context.generate_design_space()
