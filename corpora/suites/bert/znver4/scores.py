# Tuned by tirproof for BATCH = 12, K = 64, M = 128, N = 128, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
product = sch.get_sblock("product")
C_local = sch.cache_write(product, write_buffer_index=0, storage_scope="local")

b, i, j, k = sch.get_loops(product)
i_0, i_1 = sch.split(i, factors=[None, 5])
j_0, j_1 = sch.split(j, factors=[None, 48])
sch.reorder(b, i_0, j_0, k, i_1, j_1)
B_local = sch.cache_read(product, read_buffer_index=1, storage_scope="local", consumer_blocks=[product])
sch.compute_at(B_local, loop=b, preserve_unit_loops=True)
sch.transform_layout(B_local, buffer=("write", 0), index_map=lambda b, j, k: (b, j // 48, k, j % 48,))

_, _, ax1, ax2 = sch.get_loops(B_local)
_, ax1_1 = sch.split(ax1, factors=[None, 48])
ax1_1_0, ax1_1_1 = sch.split(ax1_1, factors=[None, 16])
ax2_0, ax2_1 = sch.split(ax2, factors=[None, 16])
sch.reorder(ax1_1_0, ax2_0, ax2_1, ax1_1_1)
sch.unroll(ax2_1)
sch.vectorize(ax1_1_1)
sch.reverse_compute_at(C_local, loop=j_0, preserve_unit_loops=True)

_, _, _, _, ax1, ax2 = sch.get_loops(C_local)
sch.unroll(ax1)
sch.vectorize(ax2)
sch.parallel(b)
product_init = sch.decompose_reduction(product, loop=k)

_, _, _, i_1_init, j_1_init = sch.get_loops(product_init)
sch.unroll(i_1_init)
sch.vectorize(j_1_init)
sch.unroll(i_1)
sch.vectorize(j_1)
sch.annotate(b, ann_key="prefetch", ann_val={"B": 1})
