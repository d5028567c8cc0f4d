# Tuned by tirproof for BATCH = 32, K = 512, M = 1, N = 128, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
product = sch.get_sblock("product")
C_local = sch.cache_write(product, write_buffer_index=0, storage_scope="local")

b, i, j, k = sch.get_loops(product)
sch.reorder(b, i, k, j)
sch.reverse_compute_at(C_local, loop=i, preserve_unit_loops=True)

_, _, _, _, ax2 = sch.get_loops(C_local)
sch.vectorize(ax2)
sch.parallel(b)
product_init = sch.decompose_reduction(product, loop=k)

_, _, j_init = sch.get_loops(product_init)
sch.vectorize(j_init)
sch.vectorize(j)
