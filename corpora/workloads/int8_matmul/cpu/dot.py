# The register tile of matmul's `packed`, in which each lane adds four products at a time. The panel of B
# keeps those four bytes together.
LANES = 16
REGISTERS = 32
ROWS = 6
COLUMNS = LANES * REGISTERS // 8

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
i_tile, row = sch.split(i, factors=[None, ROWS])
j_tile, column = sch.split(j, factors=[None, COLUMNS])
word, byte = sch.split(k, factors=[None, 4])
sch.reorder(j_tile, i_tile, word, row, column, byte)

store = sch.cache_write(product, 0, "local")
sch.reverse_compute_at(store, i_tile, preserve_unit_loops=True)

panel = sch.cache_read(product, 1, "local")
sch.compute_at(panel, j_tile, preserve_unit_loops=True)
sch.transform_layout(panel, ("write", 0), lambda j, k: (k // 4, j, k % 4))
width, depth = sch.get_loops(panel)[-2:]
words, bytes_of_word = sch.split(depth, factors=[None, 4])
sch.reorder(words, width, bytes_of_word)
sch.vectorize(width)

sch.parallel(j_tile)
for rows, columns in [(row, column), sch.get_loops(store)[-2:]]:
    sch.unroll(rows)
    sch.vectorize(columns)
sch.decompose_reduction(product, word)
