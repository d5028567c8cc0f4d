# Tuned by tirproof for K = 2048, M = 1, N = 1000, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: callers lay W out anew, by lambda j, k: (j // 64, k, j % 64)
# Callers must pass W in the new layout.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
j_0, j_1 = sch.split(j, factors=[None, 64])
j_0_0, j_0_1 = sch.split(j_0, factors=[None, 4])
k_0, k_1 = sch.split(k, factors=[None, 1024])
sch.reorder(i, j_0_0, k_0, j_0_1, k_1, j_1)
sch.transform_layout(product, buffer=("read", 1), index_map=lambda j, k: (j // 64, k, j % 64,))
sch.parallel(j_0_0)
product_init = sch.decompose_reduction(product, loop=k_0)

_, _, _, j_1_init = sch.get_loops(product_init)
sch.vectorize(j_1_init)
sch.vectorize(j_1)
