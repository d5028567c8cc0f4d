# One thread for each row.
i, k = sch.get_loops(sch.get_sblock("product"))
block, thread = sch.split(i, factors=[None, 32])
sch.bind(block, "blockIdx.x")
sch.bind(thread, "threadIdx.x")
