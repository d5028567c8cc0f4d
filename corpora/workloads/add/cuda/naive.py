# One thread for each element.
i, j = sch.get_loops(sch.get_sblock("add"))
block, thread = sch.split(sch.fuse(i, j), factors=[None, 256])
sch.bind(block, "blockIdx.x")
sch.bind(thread, "threadIdx.x")
