# Tuned by tirproof for BATCH = 32, K = 128, M = 1, N = 512, 2 threads. Proved: up to reassociation.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
product = sch.get_sblock("product")
_, _, _, k = sch.get_loops(product)
_, k_1 = sch.split(k, factors=[None, 16])
product_rf = sch.rfactor(k_1, factor_axis=3)

b, i, j, k_0, k_1 = sch.get_loops(product_rf)
j_0, j_1 = sch.split(j, factors=[None, 4])
j_0_0, j_0_1 = sch.split(j_0, factors=[None, 4])
sch.reorder(b, i, j_0_0, j_0_1, k_0, j_1, k_1)
sch.reverse_compute_at(product, loop=j_0_1, preserve_unit_loops=True)

_, _, _, _, ax0, _, _, ax3 = sch.get_loops(product)
sch.reorder(ax0, ax3)
sch.unroll(ax0)
sch.vectorize(ax3)
sch.parallel(b)
sch.parallel(j_0_0)
product_rf_init = sch.decompose_reduction(product_rf, loop=k_0)

_, _, _, _, j_1_init, k_1_init = sch.get_loops(product_rf_init)
sch.unroll(j_1_init)
sch.vectorize(k_1_init)
sch.unroll(j_1)
sch.vectorize(k_1)
sch.annotate(j_0_0, ann_key="prefetch", ann_val={"B": 1})
