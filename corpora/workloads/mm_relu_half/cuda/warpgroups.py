# Each warp takes 16 rows and all the columns of its block's tile, so on sm_90 four warps together are one wgmma.
# The tile is 128 x 256, or 128 x 64 where that would leave multiprocessors idle.
# M must be a multiple of 128, N of the tile's width, and K of 64.
M = 4096
N = 4096
WARPS = 8
COLUMNS = 256 if M * N >= 128 * 128 * 256 else 64
DEPTH = 64
STAGES = 4

product = sch.get_sblock("product")
relu = sch.get_sblock("relu")
i, j, k = sch.get_loops(product)
block_row, warp, row = sch.split(i, factors=[None, WARPS, 16])
block_column, fragment_column, column = sch.split(j, factors=[None, COLUMNS // 16, 16])
step, fragment_depth, depth = sch.split(k, factors=[None, DEPTH // 16, 16])
sch.reorder(block_row, block_column, warp, step, fragment_depth, fragment_column, row, column)
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(warp, "threadIdx.y")
sch.unroll(fragment_depth)

# The way out: each fragment goes through shared memory for its ReLU. A lane reads back just the elements that it
# holds, so no barrier is needed.
sch.set_scope(product, 0, "shared")
store = sch.cache_write(product, 0, "wmma.accumulator")
sch.reverse_compute_at(store, warp)
store_row, x = sch.get_loops(store)[-2:]
store_fragment, store_column = sch.split(x, factors=[None, 16])
sch.reorder(store_fragment, store_row)
sch.reverse_compute_at(relu, store_fragment)
y, x = sch.get_loops(relu)[-2:]
lower, lane_row = sch.split(y, factors=[2, 8])
right, lane_column, pair = sch.split(x, factors=[2, 4, 2])
sch.reorder(lower, right, lane_row, lane_column)
sch.bind(sch.fuse(lane_row, lane_column), "threadIdx.x")
sch.vectorize(pair)

# The way in: shared memory, fragments.
for operand, name, place in [(0, "a", fragment_depth), (1, "b", fragment_column)]:
    fetch = sch.cache_read(product, operand, "shared")
    load = sch.cache_read(product, operand, "wmma.matrix_" + name)
    sch.compute_at(load, place)
    sch.compute_at(fetch, step)
    y, x = sch.get_loops(fetch)[-2:]
    turn, copy_warp, copy_thread, lane = sch.split(sch.fuse(y, x), factors=[None, WARPS, 32, 8])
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
# The copies are issued while the tensor cores work.
sch.annotate(step, "software_pipeline_stage", [0, 0, STAGES - 1])
sch.annotate(step, "software_pipeline_order", [1, 2, 0])
