# Tuned by tirproof for M = 64, N = 4096, 2 threads. Proved: up to reassociation.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
scale = sch.get_sblock("scale")
sum = sch.get_sblock("sum")
_, k = sch.get_loops(sum)
_, k_1 = sch.split(k, factors=[None, 64])
sum_rf = sch.rfactor(k_1, factor_axis=1)
_, k_1_1 = sch.split(k_1, factors=[None, 16])
sum_rf_2 = sch.rfactor(k_1_1, factor_axis=1)
_, k_1_1_1 = sch.split(k_1_1, factors=[None, 4])
sum_rf_3 = sch.rfactor(k_1_1_1, factor_axis=1)

i, _ = sch.get_loops(scale)
factor = sch.get_sblock("factor")
sch.compute_at(factor, loop=i, preserve_unit_loops=True)
sch.compute_at(sum, loop=i, preserve_unit_loops=True)
sch.compute_at(sum_rf_3, loop=i, preserve_unit_loops=True)
sch.compute_at(sum_rf_2, loop=i, preserve_unit_loops=True)
sch.compute_at(sum_rf, loop=i, preserve_unit_loops=True)
sch.parallel(i)

_, ax0, ax1, ax2 = sch.get_loops(sum_rf)
sch.reorder(ax1, ax2, ax0)
sch.vectorize(ax0)
sch.decompose_reduction(sum_rf, loop=ax2)

_, ax0, ax1, ax2 = sch.get_loops(sum_rf_2)
sch.reorder(ax2, ax1, ax0)
sch.vectorize(ax0)
sch.decompose_reduction(sum_rf_2, loop=ax1)
sch.unroll(ax1)

_, ax0, ax1, ax2 = sch.get_loops(sum_rf_3)
sch.reorder(ax2, ax1, ax0)
sch.vectorize(ax0)
sch.decompose_reduction(sum_rf_3, loop=ax1)
sch.unroll(ax1)

_, ax0, ax1 = sch.get_loops(sum)
sch.reorder(ax1, ax0)
sch.decompose_reduction(sum, loop=ax0)
sch.unroll(ax0)

_, j = sch.get_loops(scale)
sch.vectorize(j)
