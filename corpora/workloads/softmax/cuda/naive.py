# One thread for each row, which it reads three times.
sch.compute_inline(sch.get_sblock("exp"))
i, j = sch.get_loops(sch.get_sblock("scale"))
block, thread = sch.split(i, factors=[None, 32])
for name in ["sum", "max"]:
    reduction = sch.get_sblock(name)
    sch.set_scope(reduction, 0, "local")
    sch.compute_at(reduction, thread)
sch.bind(block, "blockIdx.x")
sch.bind(thread, "threadIdx.x")
