# Tuned by tirproof for BATCH = 1, CI = 256, CO = 256, H = 14, PAD = 1, R = 3, STRIDE = 1, W = 14, 2 threads. Proved: exact.
# Assuming: parameters do not alias
# Assuming: a buffer used only inside a concurrent loop is allocated inside it
# Assuming: callers lay F out anew, by lambda r, s, c, o: (o // 16, r, s, c, o % 16)
# Callers must pass F in the new layout.
pad = sch.get_sblock("pad")
sch.compute_inline(pad)

conv = sch.get_sblock("conv")
Y_local = sch.cache_write(conv, write_buffer_index=0, storage_scope="local")

n, y, x, o, r, s, c = sch.get_loops(conv)
o_0, o_1 = sch.split(o, factors=[None, 16])
sch.reorder(n, o_0, y, r, s, c, x, o_1)
sch.transform_layout(conv, buffer=("read", 1), index_map=lambda r, s, c, o: (o // 16, r, s, c, o % 16,))
sch.reverse_compute_at(Y_local, loop=y, preserve_unit_loops=True)

_, _, _, _, _, ax2, ax3 = sch.get_loops(Y_local)
sch.unroll(ax2)
sch.vectorize(ax3)
sch.parallel(o_0)
conv_init = sch.decompose_reduction(conv, loop=r)

_, _, _, x_init, o_1_init = sch.get_loops(conv_init)
sch.unroll(x_init)
sch.vectorize(o_1_init)
sch.unroll(x)
sch.vectorize(o_1)
sch.annotate(o_0, ann_key="skip_padding", ann_val=1)
