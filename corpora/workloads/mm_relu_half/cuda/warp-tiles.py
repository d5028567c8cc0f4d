# A block of 4 warps computes 128 x 128 of C, and each warp 64 x 64 of it by ldmatrix and mma.sync, from three stages
# of swizzled tiles that cp.async fills. Where that would leave multiprocessors idle, the tiles are smaller.
# M and N must be multiples of 64, and K of 64.
M = 4096
N = 4096
for ROWS, COLUMNS in [(128, 128), (128, 64), (64, 64)]:
    if M % ROWS == 0 and N % COLUMNS == 0 and M * N >= 128 * ROWS * COLUMNS:
        break
WARP_ROWS = 2
WARP_COLUMNS = 2
FRAGMENT_ROWS = ROWS // WARP_ROWS // 16
FRAGMENT_COLUMNS = COLUMNS // WARP_COLUMNS // 16
DEPTH = 64
STAGES = 3

product = sch.get_sblock("product")
relu = sch.get_sblock("relu")
i, j, k = sch.get_loops(product)
block_row, fragment_row, warp_row, row = sch.split(i, factors=[None, FRAGMENT_ROWS, WARP_ROWS, 16])
block_column, fragment_column, warp_column, column = sch.split(
    j, factors=[None, FRAGMENT_COLUMNS, WARP_COLUMNS, 16]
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
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(sch.fuse(warp_row, warp_column), "threadIdx.y")
sch.unroll(fragment_depth)

# The way out: each fragment goes through shared memory for its ReLU. A lane reads back just the elements that it
# holds, so the back end keeps them in registers.
sch.set_scope(product, 0, "shared")
store = sch.cache_write(product, 0, "wmma.accumulator")
sch.reverse_compute_at(store, block_column)
y, x = sch.get_loops(store)[-2:]
band, store_warp_row, store_row = sch.split(y, factors=[None, WARP_ROWS, 16])
piece, store_warp_column, store_column = sch.split(x, factors=[None, WARP_COLUMNS, 16])
sch.reorder(band, piece, store_warp_row, store_warp_column, store_row, store_column)
store_warp = sch.fuse(store_warp_row, store_warp_column)
sch.reverse_compute_at(relu, store_warp)
sch.bind(store_warp, "threadIdx.y")
y, x = sch.get_loops(relu)[-2:]
lower, lane_row = sch.split(y, factors=[2, 8])
right, lane_column, pair = sch.split(x, factors=[2, 4, 2])
sch.reorder(lower, right, lane_row, lane_column)
sch.bind(sch.fuse(lane_row, lane_column), "threadIdx.x")
sch.vectorize(pair)

# The way in: shared memory, fragments.
for operand, name, place in [(0, "a", fragment_row), (1, "b", fragment_column)]:
    fetch = sch.cache_read(product, operand, "shared")
    sch.compute_at(fetch, step)
    load = sch.cache_read(product, operand, "wmma.matrix_" + name)
    sch.compute_at(load, place)
    y, x = sch.get_loops(fetch)[-2:]
    turn, copy_warp, copy_thread, lane = sch.split(
        sch.fuse(y, x), factors=[None, WARP_ROWS * WARP_COLUMNS, 32, 8]
    )
    sch.bind(copy_warp, "threadIdx.y")
    sch.bind(copy_thread, "threadIdx.x")
    sch.vectorize(lane)
    sch.tensorize(sch.get_loops(load)[-2], "wmma_load_16x16x16_f16_" + name + "_shared")

clear = sch.decompose_reduction(product, step)
sch.tensorize(sch.get_loops(clear)[-2], "wmma_fill_16x16x16_f32")
sch.tensorize(row, "wmma_sync_16x16x16_f16f16f32")
store_tile = sch.blockize(store_row)
sch.tensorize(store_tile, "wmma_store_16x16x16_f32_shared")
sch.storage_align(store_tile, 0, axis=0, factor=16, offset=8)
sch.annotate(step, "software_pipeline_stage", [0, 0, STAGES - 1])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
