# A kernel for each step, and a thread for each element. The scores go through global memory.
for name, spatial in [("scores", 3), ("max", 2), ("exp", 3), ("sum", 2), ("values", 3), ("divide", 3)]:
    elements = sch.fuse(*sch.get_loops(sch.get_sblock(name))[:spatial])
    block, thread = sch.split(elements, factors=[None, 128])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
