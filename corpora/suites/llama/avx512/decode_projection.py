# Tuned by tirproof for K = 4096, M = 1, N = 4096, 2 threads. Proved: up to reassociation.
product = sch.get_sblock("product")
_, _, k = sch.get_loops(product)
_, k_1 = sch.split(k, factors=[None, 16])
product_rf = sch.rfactor(k_1, factor_axis=2)

i, j, k_0, k_1 = sch.get_loops(product_rf)
j_0, j_1 = sch.split(j, factors=[None, 7])
sch.reorder(i, j_0, k_0, j_1, k_1)
sch.reverse_compute_at(product, loop=j_0, preserve_unit_loops=True)

_, _, ax0, _, ax2 = sch.get_loops(product)
sch.reorder(ax0, ax2)
sch.unroll(ax0)
sch.vectorize(ax2)
sch.parallel(j_0)
product_rf_init = sch.decompose_reduction(product_rf, loop=k_0)

_, _, j_1_init, k_1_init = sch.get_loops(product_rf_init)
sch.unroll(j_1_init)
sch.vectorize(k_1_init)
sch.unroll(j_1)
sch.vectorize(k_1)
sch.annotate(j_0, ann_key="prefetch", ann_val={"W": 1})
