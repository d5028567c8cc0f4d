# A block computes 64 x 64 of one product from tiles in shared memory, and each thread 4 x 4 of it in registers.
product = sch.get_sblock("product")
b, i, j, k = sch.get_loops(product)
block_row, thread_row, row = sch.split(i, factors=[None, 16, 4])
block_column, thread_column, column = sch.split(j, factors=[None, 16, 4])
step, depth = sch.split(k, factors=[None, 16])
sch.reorder(block_row, block_column, thread_row, thread_column, step, depth, row, column)
thread = sch.fuse(thread_row, thread_column)

relu = sch.get_sblock("relu")
sch.set_scope(product, 0, "local")
sch.reverse_compute_at(relu, thread)
sch.vectorize(sch.get_loops(relu)[-1])
sch.bind(b, "blockIdx.z")
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(thread, "threadIdx.x")
sch.unroll(depth)
sch.vectorize(column)

for operand in [0, 1]:
    fetch = sch.cache_read(product, operand, "shared")
    sch.compute_at(fetch, step)
    y, x = sch.get_loops(fetch)[-2:]
    turn, fetcher, lane = sch.split(sch.fuse(y, x), factors=[None, 256, 4])
    sch.bind(fetcher, "threadIdx.x")
    sch.vectorize(lane)

sch.storage_align(sch.get_sblock("A_shared"), 0, axis=1, factor=8, offset=4)
sch.decompose_reduction(product, step)
sch.annotate(step, "software_pipeline_stage", [0, 0, 1])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
