# The register tile of mm_relu's `packed`, in which each lane adds two products at a time. The panel of B
# keeps each pair together.
LANES = 16
REGISTERS = 32
ROWS = 6
COLUMNS = LANES * REGISTERS // 8

product, relu = sch.get_sblock("product"), sch.get_sblock("relu")
i, j, k = sch.get_loops(product)
i_tile, row = sch.split(i, factors=[None, ROWS])
j_tile, column = sch.split(j, factors=[None, COLUMNS])
word, half = sch.split(k, factors=[None, 2])
sch.reorder(j_tile, i_tile, word, row, column, half)
sch.reverse_compute_at(relu, i_tile, preserve_unit_loops=True)

panel = sch.cache_read(product, 1, "local")
sch.compute_at(panel, j_tile, preserve_unit_loops=True)
sch.transform_layout(panel, ("write", 0), lambda k, j: (k // 2, j, k % 2))
depth, width = sch.get_loops(panel)[-2:]
words, halves = sch.split(depth, factors=[None, 2])
sch.reorder(words, width, halves)
sch.vectorize(width)

sch.parallel(j_tile)
for rows, columns in [(row, column), sch.get_loops(relu)[-2:]]:
    sch.unroll(rows)
    sch.vectorize(columns)
sch.decompose_reduction(product, word)
sch.annotate(half, "dot_product", 1)
