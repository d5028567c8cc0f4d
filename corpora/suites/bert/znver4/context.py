# Tuned by tirproof for BATCH = 12, K = 128, M = 128, N = 64, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
product = sch.get_sblock("product")
C_local = sch.cache_write(product, write_buffer_index=0, storage_scope="local")

b, i, j, k = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 4])
i_0_0, i_0_1 = sch.split(i_0, factors=[None, 16])
sch.reorder(b, i_0_0, i_0_1, k, i_1, j)
sch.reverse_compute_at(C_local, loop=i_0_1, preserve_unit_loops=True)

_, _, _, _, ax1, ax2 = sch.get_loops(C_local)
sch.unroll(ax1)
sch.vectorize(ax2)
sch.parallel(b)
sch.parallel(i_0_0)
product_init = sch.decompose_reduction(product, loop=k)

_, _, _, i_1_init, j_init = sch.get_loops(product_init)
sch.unroll(i_1_init)
sch.vectorize(j_init)
sch.unroll(i_1)
sch.vectorize(j)
sch.annotate(i_0_0, ann_key="prefetch", ann_val={"B": 1})
