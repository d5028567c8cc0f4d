# A block of 4 warps computes 128 x 128 of C, and each warp 64 x 64 of it by ldmatrix and mma.sync, from three stages
# of swizzled tiles that cp.async fills. Where that would leave multiprocessors idle, the tiles are smaller.
# M and N must be multiples of 64, and K of 128.
M = 4096
N = 4096
for ROWS, COLUMNS in [(128, 128), (128, 64), (64, 64)]:
    if M % ROWS == 0 and N % COLUMNS == 0 and M * N >= 128 * ROWS * COLUMNS:
        break
WARP_ROWS = 2
WARP_COLUMNS = 2
FRAGMENT_ROWS = ROWS // WARP_ROWS // 16
FRAGMENT_COLUMNS = COLUMNS // WARP_COLUMNS // 16
DEPTH = 128
STAGES = 3

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
block_row, warp_row, fragment_row, row = sch.split(i, factors=[None, WARP_ROWS, FRAGMENT_ROWS, 16])
block_column, warp_column, fragment_column, column = sch.split(
    j, factors=[None, WARP_COLUMNS, FRAGMENT_COLUMNS, 16]
)
step, fragment_depth, depth = sch.split(k, factors=[None, DEPTH // 16, 16])
sch.reorder(
    block_row,
    block_column,
    warp_row,
    warp_column,
    step,
    fragment_depth,
    fragment_row,
    fragment_column,
    row,
    column,
)
warp = sch.fuse(warp_row, warp_column)
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(warp, "threadIdx.y")
sch.unroll(fragment_depth)

store = sch.cache_write(product, 0, "wmma.accumulator")
sch.reverse_compute_at(store, warp)
y, x = sch.get_loops(store)[-2:]
band, store_row = sch.split(y, factors=[None, 16])
piece, store_column = sch.split(x, factors=[None, 16])
sch.reorder(piece, store_row)

for operand, name, place in [(0, "a", fragment_row), (1, "b_trans", fragment_column)]:
    fetch = sch.cache_read(product, operand, "shared")
    load = sch.cache_read(product, operand, "wmma.matrix_" + name[0])
    sch.compute_at(load, place)
    sch.compute_at(fetch, step)
    y, x = sch.get_loops(fetch)[-2:]
    turn, copy_warp, copy_thread, lane = sch.split(
        sch.fuse(y, x), factors=[None, WARP_ROWS * WARP_COLUMNS, 32, 16]
    )
    sch.bind(copy_warp, "threadIdx.y")
    sch.bind(copy_thread, "threadIdx.x")
    sch.vectorize(lane)
    sch.tensorize(sch.get_loops(load)[-2], "wmma_load_16x16x16_s8_" + name + "_shared")

clear = sch.decompose_reduction(product, step)
sch.tensorize(sch.get_loops(clear)[-2], "wmma_fill_16x16x16_s32")
sch.tensorize(row, "wmma_sync_16x16x16_s8s8s32_trans")
sch.tensorize(store_row, "wmma_store_16x16x16_s32_global")
sch.annotate(step, "software_pipeline_stage", [0, 0, STAGES - 1])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
