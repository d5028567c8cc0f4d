# As `naive`, but a block fetches each 16 x 16 tile of A and B into shared memory once.
TILE = 16

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
block_row, row = sch.split(i, factors=[None, TILE])
block_column, column = sch.split(j, factors=[None, TILE])
step, depth = sch.split(k, factors=[None, TILE])
sch.reorder(block_row, block_column, row, column)
sch.set_scope(product, 0, "local")
sch.reverse_compute_at(sch.get_sblock("relu"), column)
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(row, "threadIdx.y")
sch.bind(column, "threadIdx.x")
sch.unroll(depth)

for operand in [0, 1]:
    fetch = sch.cache_read(product, operand, "shared")
    sch.compute_at(fetch, step)
    y, x = sch.get_loops(fetch)[-2:]
    sch.bind(y, "threadIdx.y")
    sch.bind(x, "threadIdx.x")

sch.decompose_reduction(product, step)
