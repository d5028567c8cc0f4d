# Tuned by tirproof for BATCH = 1, CI = 512, CO = 128, H = 28, PAD = 0, R = 1, STRIDE = 1, W = 28, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
# Assuming: callers lay F out anew, by lambda r, s, c, o: (o // 64, r, s, c, o % 64)
# Callers must pass F in the new layout.
pad = sch.get_sblock("pad")
sch.compute_inline(pad)

conv = sch.get_sblock("conv")
Y_local = sch.cache_write(conv, write_buffer_index=0, storage_scope="local")

n, y, x, o, r, s, c = sch.get_loops(conv)
x_0, x_1 = sch.split(x, factors=[None, 6])
y_0, y_1 = sch.split(y, factors=[None, 2])
o_0, o_1 = sch.split(o, factors=[None, 64])
sch.reorder(n, y_0, y_1, x_0, o_0, r, s, c, x_1, o_1)
sch.transform_layout(conv, buffer=("read", 1), index_map=lambda r, s, c, o: (o // 64, r, s, c, o % 64,))
sch.reverse_compute_at(Y_local, loop=o_0, preserve_unit_loops=True)

_, _, _, _, _, _, _, ax2, ax3 = sch.get_loops(Y_local)
sch.unroll(ax2)
sch.vectorize(ax3)
sch.parallel(y_0)
conv_init = sch.decompose_reduction(conv, loop=r)

_, _, _, _, _, x_1_init, o_1_init = sch.get_loops(conv_init)
sch.unroll(x_1_init)
sch.vectorize(o_1_init)
sch.unroll(x_1)
sch.vectorize(o_1)
sch.annotate(x_0, ann_key="prefetch", ann_val={"X": 1})
