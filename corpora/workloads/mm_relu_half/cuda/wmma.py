# Tensor cores. A block of 8 warps computes 128 x 128 of C, and each warp 4 x 2 fragments of it, from double-buffered
# tiles in shared memory. The sums leave through shared memory 32 rows at a time, and get their ReLU on the way.
# M and N must be multiples of 128, and K of 32.
product = sch.get_sblock("product")
relu = sch.get_sblock("relu")
i, j, k = sch.get_loops(product)
block_row, fragment_row, warp_row, row = sch.split(i, factors=[None, 4, 2, 16])
block_column, warp_column, fragment_column, column = sch.split(j, factors=[None, 4, 2, 16])
step, fragment_depth, depth = sch.split(k, factors=[None, 2, 16])
sch.reorder(
    block_row, block_column, warp_row, warp_column, step, fragment_depth, fragment_row, fragment_column, row, column
)
warp = sch.fuse(warp_row, warp_column)
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(warp, "threadIdx.y")
sch.unroll(fragment_depth)

# The way out: fragments, shared memory, C.
sch.set_scope(product, 0, "shared")
store = sch.cache_write(product, 0, "wmma.accumulator")
sch.reverse_compute_at(store, block_column)
y, x = sch.get_loops(store)[-2:]
band, store_warp_row, store_row = sch.split(y, factors=[4, 2, 16])
store_warp_column, store_fragment, store_column = sch.split(x, factors=[4, 2, 16])
sch.reorder(store_warp_row, store_warp_column, store_fragment, store_row, store_column)
sch.reverse_compute_at(relu, band)
sch.bind(sch.fuse(store_warp_row, store_warp_column), "threadIdx.y")

# The way in: shared memory, fragments.
fetch_a = sch.cache_read(product, 0, "shared")
fetch_b = sch.cache_read(product, 1, "shared")
load_a = sch.cache_read(product, 0, "wmma.matrix_a")
load_b = sch.cache_read(product, 1, "wmma.matrix_b")
sch.compute_at(load_a, fragment_row)
sch.compute_at(load_b, fragment_depth)
for fetch in [fetch_a, fetch_b]:
    sch.compute_at(fetch, step)
    sch.storage_align(fetch, 0, axis=0, factor=32, offset=8)

for copy, lanes in [(fetch_a, 8), (fetch_b, 8), (relu, 4)]:
    y, x = sch.get_loops(copy)[-2:]
    turn, copy_warp, copy_thread, lane = sch.split(sch.fuse(y, x), factors=[None, 8, 32, lanes])
    sch.bind(copy_warp, "threadIdx.y")
    sch.bind(copy_thread, "threadIdx.x")
    sch.vectorize(lane)

b_row, b_columns = sch.get_loops(load_b)[-2:]
b_fragment, b_column = sch.split(b_columns, factors=[None, 16])
sch.reorder(b_fragment, b_row, b_column)
clear = sch.decompose_reduction(product, step)
sch.tensorize(sch.get_loops(clear)[-2], "wmma_fill_16x16x16_f32")
sch.tensorize(sch.get_loops(load_a)[-2], "wmma_load_16x16x16_f16_a_shared")
sch.tensorize(b_row, "wmma_load_16x16x16_f16_b_shared")
sch.tensorize(row, "wmma_sync_16x16x16_f16f16f32")
store_tile = sch.blockize(store_row)
sch.tensorize(store_tile, "wmma_store_16x16x16_f32_shared")
sch.storage_align(store_tile, 0, axis=0, factor=32, offset=8)
sch.annotate(step, "software_pipeline_stage", [0, 0, 1])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
