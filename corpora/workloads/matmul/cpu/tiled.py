# A block of B stays in the first-level cache while every row of A passes over it.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
j_tile, j_inner = sch.split(j, factors=[None, 128])
k_tile, k_inner = sch.split(k, factors=[None, 32])
sch.reorder(j_tile, k_tile, i, k_inner, j_inner)
sch.decompose_reduction(product, k_tile)
