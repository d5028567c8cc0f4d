# As `vectorized`, with each panel of B first copied to adjacent memory, where it fits the second-level cache,
# and the next rows of A fetched during each tile.
LANES = 16
REGISTERS = 32
ROWS = 6
COLUMNS = LANES * REGISTERS // 8

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
i_tile, row = sch.split(i, factors=[None, ROWS])
j_tile, column = sch.split(j, factors=[None, COLUMNS])
sch.reorder(j_tile, i_tile, k, row, column)

store = sch.cache_write(product, 0, "local")
sch.reverse_compute_at(store, i_tile, preserve_unit_loops=True)

panel = sch.cache_read(product, 1, "local")
sch.compute_at(panel, j_tile, preserve_unit_loops=True)
depth, width = sch.get_loops(panel)[-2:]
sch.vectorize(width)
sch.annotate(depth, "prefetch", {"B": 8})
sch.annotate(i_tile, "prefetch", {"A": 1})

clear = sch.decompose_reduction(product, k)
for block in [clear, product, store]:
    loops = sch.get_loops(block)
    sch.unroll(loops[-2])
    sch.vectorize(loops[-1])
