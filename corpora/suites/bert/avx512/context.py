# Tuned by tirproof for BATCH = 12, K = 128, M = 128, N = 64, 2 threads. Proved: exact.
product = sch.get_sblock("product")
_, i, _, _ = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 4])

b, _, _, j, k = sch.get_loops(product)
sch.reorder(k, i_1, j)
sch.parallel(b)
sch.parallel(i_0)
sch.unroll(i_1)
sch.vectorize(j)
sch.decompose_reduction(product, loop=k)
