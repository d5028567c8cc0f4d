# As `double-buffered`, with 8 x 16 sums for each thread, and so fewer loads for each multiply. Where that would leave
# multiprocessors idle, the tiles are smaller. B arrives by cp.async; A is transposed, and so goes through registers.
M = 4096
N = 4096
for ROWS, COLUMNS, WARP_COLUMNS, LEAST_BLOCKS in [(128, 128, 1, 256), (64, 128, 2, 128), (64, 64, 1, 1)]:
    if M % ROWS == 0 and N % COLUMNS == 0 and M * N >= LEAST_BLOCKS * ROWS * COLUMNS:
        break
WARP_ROWS = 4
PIECE_ROWS = ROWS // WARP_ROWS // 16
PIECE_COLUMNS = COLUMNS // WARP_COLUMNS // 32
DEPTH = 16
STAGES = 2

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
block_row, warp_row, piece_row, lane_row, row = sch.split(i, factors=[None, WARP_ROWS, PIECE_ROWS, 4, 4])
block_column, warp_column, piece_column, lane_column, column = sch.split(
    j, factors=[None, WARP_COLUMNS, PIECE_COLUMNS, 8, 4]
)
step, depth = sch.split(k, factors=[None, DEPTH])
outer = [block_row, block_column, piece_row, piece_column, warp_row, warp_column, lane_row, lane_column]
sch.reorder(*outer, step, depth, row, column)
thread = sch.fuse(warp_row, warp_column, lane_row, lane_column)

relu = sch.get_sblock("relu")
sch.set_scope(product, 0, "local")
sch.reverse_compute_at(relu, thread)
sch.vectorize(sch.get_loops(relu)[-1])
sch.bind(block_row, "blockIdx.y")
sch.bind(block_column, "blockIdx.x")
sch.bind(piece_row, "vthread.y")
sch.bind(piece_column, "vthread.x")
sch.bind(thread, "threadIdx.x")
sch.unroll(depth)

for operand in [0, 1]:
    fetch = sch.cache_read(product, operand, "shared")
    read = sch.cache_read(product, operand, "local")
    sch.compute_at(read, depth)
    sch.vectorize(sch.get_loops(read)[-1])
    sch.compute_at(fetch, step)
    loops = sch.get_loops(fetch)[-2:]
    if operand == 0:
        # A warp takes 8 columns of 16 rows, which fall in different banks once transposed.
        half, x = sch.split(loops[1], factors=[None, 8])
        sch.reorder(half, loops[0])
        loops = [half, loops[0], x]
    turn, fetcher, lane = sch.split(sch.fuse(*loops), factors=[None, WARP_ROWS * WARP_COLUMNS * 32, 4])
    sch.bind(fetcher, "threadIdx.x")
    sch.vectorize(lane)

transposed = sch.get_sblock("A_shared")
sch.transform_layout(transposed, ("write", 0), lambda i, k: (k, i))
sch.storage_align(transposed, 0, axis=0, factor=32, offset=4)
sch.decompose_reduction(product, step)
sch.annotate(step, "software_pipeline_stage", [0, 0, STAGES - 1])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
