# Tuned by tirproof for K = 4096, M = 64, N = 11008, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: callers lay W out anew, by lambda j, k: (j // 64, k, j % 64)
# Callers must pass W in the new layout.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 6])
j_0, j_1 = sch.split(j, factors=[None, 64])
k_0, k_1 = sch.split(k, factors=[None, 1024])
sch.reorder(j_0, k_0, i_0, k_1, i_1, j_1)
sch.transform_layout(product, buffer=("read", 1), index_map=lambda j, k: (j // 64, k, j % 64,))
sch.parallel(j_0)
product_init = sch.decompose_reduction(product, loop=k_0)

_, _, i_1_init, j_1_init = sch.get_loops(product_init)
sch.unroll(i_1_init)
sch.vectorize(j_1_init)
sch.unroll(i_1)
sch.vectorize(j_1)
sch.annotate(k_0, ann_key="prefetch", ann_val={"W": 1})
sch.annotate(i_0, ann_key="prefetch", ann_val={"X": 1})
