# The innermost loop now walks along rows of B and of the result.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
sch.reorder(k, j)
sch.decompose_reduction(product, k)
