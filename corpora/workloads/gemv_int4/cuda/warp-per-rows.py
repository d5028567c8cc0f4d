# A warp takes 4 rows, which share their loads of X. In each step a lane reads 16 bytes of each row, and at the end the
# lanes join their sums by shuffles. N must be a multiple of 16, and K of 1024.
WARPS = 4
ROWS = 4
WORDS = 4
UNROLL = 1

total = sch.get_sblock("product")
i, k = sch.get_loops(total)
step, lane, weight = sch.split(k, factors=[None, 32, WORDS * 8])
part = sch.rfactor(lane, 0)
i, step, lane, weight = sch.get_loops(part)
block, warp, row = sch.split(i, factors=[None, WARPS, ROWS])
sch.reorder(block, warp, lane, step, weight, row)
sch.reverse_compute_at(total, warp)
total_lane, total_row = sch.get_loops(total)[-2:]
sch.reorder(total_row, total_lane)
sch.set_scope(part, 0, "local")
sch.bind(block, "blockIdx.x")
sch.bind(warp, "threadIdx.y")
sch.bind(lane, "threadIdx.x")
sch.bind(total_lane, "threadIdx.x")

for operand in ["W", "S", "X"]:
    read = sch.cache_read(part, operand, "local")
    sch.compute_at(read, step)
    if operand != "S":
        sch.vectorize(sch.get_loops(read)[-1])
sch.decompose_reduction(part, step)
if UNROLL > 1:
    sch.unroll(sch.split(step, factors=[None, UNROLL])[1])
