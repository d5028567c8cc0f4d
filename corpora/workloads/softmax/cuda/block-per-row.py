# One block for each row. Adjacent threads read adjacent elements, and join their parts by warp shuffles.
THREADS = 256

sch.compute_inline(sch.get_sblock("exp"))
scale = sch.get_sblock("scale")
i, j = sch.get_loops(scale)
stages = [sch.get_sblock("sum"), sch.get_sblock("max")]
for reduction in stages:
    sch.set_scope(reduction, 0, "local")
    sch.compute_at(reduction, i)
for stage in stages + [scale]:
    turn, thread = sch.split(sch.get_loops(stage)[-1], factors=[None, THREADS])
    sch.bind(thread, "threadIdx.x")
sch.bind(i, "blockIdx.x")
