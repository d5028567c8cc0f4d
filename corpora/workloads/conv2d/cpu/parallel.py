# As `vectorized`, with the bands shared among threads.
LANES = 16
REGISTERS = 32
PIXELS = REGISTERS // 2 - 2
CHANNELS = 2 * LANES

conv = sch.get_sblock("conv")
n, y, x, o, r, s, c = sch.get_loops(conv)
y_tile, row = sch.split(y, factors=[None, 14])
x_tile, pixel = sch.split(x, factors=[None, PIXELS])
o_tile, channel = sch.split(o, factors=[None, CHANNELS])
sch.reorder(y_tile, o_tile, row, x_tile, r, s, c, pixel, channel)

store = sch.cache_write(conv, 0, "local")
sch.reverse_compute_at(store, x_tile, preserve_unit_loops=True)

pad = sch.get_sblock("pad")
sch.compute_at(pad, y_tile, preserve_unit_loops=True)
sch.vectorize(sch.get_loops(pad)[-1])

sch.parallel(sch.fuse(n, y_tile))
clear = sch.decompose_reduction(conv, r)
for block in [clear, conv, store]:
    loops = sch.get_loops(block)
    sch.unroll(loops[-2])
    sch.vectorize(loops[-1])
