# Tuned by tirproof for K = 768, M = 128, N = 2304, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
# Assuming: callers lay W out anew, by lambda j, k: (j // 48, k, j % 48)
# Callers must pass W in the new layout.
product = sch.get_sblock("product")
Y_local = sch.cache_write(product, write_buffer_index=0, storage_scope="local")

i, j, k = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 8])
j_0, j_1 = sch.split(j, factors=[None, 48])
j_0_0, j_0_1 = sch.split(j_0, factors=[None, 24])
sch.reorder(j_0_0, i_0, j_0_1, k, i_1, j_1)
sch.transform_layout(product, buffer=("read", 1), index_map=lambda j, k: (j // 48, k, j % 48,))
sch.reverse_compute_at(Y_local, loop=j_0_1, preserve_unit_loops=True)

_, _, _, ax0, ax1 = sch.get_loops(Y_local)
sch.unroll(ax0)
sch.vectorize(ax1)
sch.parallel(j_0_0)
product_init = sch.decompose_reduction(product, loop=k)

_, _, _, i_1_init, j_1_init = sch.get_loops(product_init)
sch.unroll(i_1_init)
sch.vectorize(j_1_init)
sch.unroll(i_1)
sch.vectorize(j_1)
