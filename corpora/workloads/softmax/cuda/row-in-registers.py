# As `block-per-row`, but the block keeps its row in registers: X is read once, 16 bytes at a time, and each
# exponential is taken once.
THREADS = 256

scale = sch.get_sblock("scale")
total = sch.get_sblock("sum")
exp = sch.get_sblock("exp")
top = sch.get_sblock("max")
load = sch.cache_read(top, 0, "local", consumer_blocks=[top, exp])
i, j = sch.get_loops(scale)
for stage in [total, exp, top]:
    sch.set_scope(stage, 0, "local")
for stage in [total, exp, top, load]:
    sch.compute_at(stage, i)

for stage in [scale, total, exp, top, load]:
    turn, thread, lane = sch.split(sch.get_loops(stage)[-1], factors=[None, THREADS, 4])
    sch.bind(thread, "threadIdx.x")
sch.vectorize(sch.get_loops(load)[-1])
sch.vectorize(sch.get_loops(scale)[-1])
sch.bind(i, "blockIdx.x")
