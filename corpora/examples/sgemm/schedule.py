# Each panel of 32 rows takes one library call for every 32 terms.
i, j, k = sch.get_loops("product")
panel, row = sch.split(i, [None, 32])
step, term = sch.split(k, [None, 32])
sch.reorder(panel, step, row, j, term)
sch.decompose_reduction("product", step)
sch.tensorize(row, "sgemm")
