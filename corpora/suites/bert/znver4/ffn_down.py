# Tuned by tirproof for K = 3072, M = 128, N = 768, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: callers lay W out anew, by lambda j, k: (j // 64, k, j % 64)
# Callers must pass W in the new layout.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 5])
i_0_0, i_0_1 = sch.split(i_0, factors=[None, 13])
j_0, j_1 = sch.split(j, factors=[None, 64])
j_0_0, j_0_1 = sch.split(j_0, factors=[None, 2])
k_0, k_1 = sch.split(k, factors=[None, 1536])
sch.reorder(i_0_0, j_0_0, k_0, i_0_1, j_0_1, k_1, i_1, j_1)
sch.transform_layout(product, buffer=("read", 1), index_map=lambda j, k: (j // 64, k, j % 64,))
sch.parallel(i_0_0)
sch.parallel(j_0_0)
product_init = sch.decompose_reduction(product, loop=k_0)

_, _, _, _, i_1_init, j_1_init = sch.get_loops(product_init)
sch.unroll(i_1_init)
sch.vectorize(j_1_init)
sch.unroll(i_1)
sch.vectorize(j_1)
sch.annotate(i_0_1, ann_key="prefetch", ann_val={"X": 1})
