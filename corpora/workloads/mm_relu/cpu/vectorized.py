# A tile of the result stays in vector registers for the whole sum: 24 of 32, or 12 of 16.
LANES = 16
REGISTERS = 32
ROWS = 6
COLUMNS = LANES * REGISTERS // 8

product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
i_tile, row = sch.split(i, factors=[None, ROWS])
j_tile, column = sch.split(j, factors=[None, COLUMNS])
sch.reorder(j_tile, i_tile, k, row, column)

store = sch.get_sblock("relu")
sch.reverse_compute_at(store, i_tile, preserve_unit_loops=True)
clear = sch.decompose_reduction(product, k)
for block in [clear, product, store]:
    loops = sch.get_loops(block)
    sch.unroll(loops[-2])
    sch.vectorize(loops[-1])
