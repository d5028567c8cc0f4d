# Tuned by tirproof for K = 4096, M = 1, N = 11008, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
# Assuming: callers lay W out anew, by lambda j, k: (j // 32, k, j % 32)
# Callers must pass W in the new layout.
product = sch.get_sblock("product")
Y_local = sch.cache_write(product, write_buffer_index=0, storage_scope="local")

i, j, k = sch.get_loops(product)
j_0, j_1 = sch.split(j, factors=[None, 32])
sch.reorder(i, j_0, k, j_1)
sch.transform_layout(product, buffer=("read", 1), index_map=lambda j, k: (j // 32, k, j % 32,))
sch.reverse_compute_at(Y_local, loop=j_0, preserve_unit_loops=True)

_, _, _, ax1 = sch.get_loops(Y_local)
sch.vectorize(ax1)
sch.parallel(j_0)
product_init = sch.decompose_reduction(product, loop=k)

_, _, j_1_init = sch.get_loops(product_init)
sch.vectorize(j_1_init)
sch.vectorize(j_1)
