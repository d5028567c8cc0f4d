# Tuned by tirproof for BATCH = 1, CI = 64, CO = 64, H = 56, PAD = 1, R = 3, STRIDE = 1, W = 56, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
pad = sch.get_sblock("pad")
sch.compute_inline(pad)

conv = sch.get_sblock("conv")
Y_local = sch.cache_write(conv, write_buffer_index=0, storage_scope="local")

n, y, x, o, r, s, c = sch.get_loops(conv)
x_0, x_1 = sch.split(x, factors=[None, 4])
y_0, y_1 = sch.split(y, factors=[None, 28])
sch.reorder(n, y_0, y_1, x_0, r, s, c, x_1, o)
sch.reverse_compute_at(Y_local, loop=x_0, preserve_unit_loops=True)

_, _, _, _, _, _, ax2, ax3 = sch.get_loops(Y_local)
sch.unroll(ax2)
sch.vectorize(ax3)
sch.parallel(y_0)
conv_init = sch.decompose_reduction(conv, loop=r)

_, _, _, _, x_1_init, o_init = sch.get_loops(conv_init)
sch.unroll(x_1_init)
sch.vectorize(o_init)
sch.unroll(x_1)
sch.vectorize(o)
sch.annotate(y_0, ann_key="skip_padding", ann_val=1)
