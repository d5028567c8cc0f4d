# Each thread moves 16 bytes at a time, which keeps four times as much data in flight.
i, j = sch.get_loops(sch.get_sblock("add"))
block, thread, lane = sch.split(sch.fuse(i, j), factors=[None, 256, 4])
sch.bind(block, "blockIdx.x")
sch.bind(thread, "threadIdx.x")
sch.vectorize(lane)
