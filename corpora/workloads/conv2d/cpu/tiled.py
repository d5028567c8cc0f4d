# Each row of filters serves several pixels once it is loaded.
conv = sch.get_sblock("conv")
n, y, x, o, r, s, c = sch.get_loops(conv)
x_tile, pixel = sch.split(x, factors=[None, 8])
sch.reorder(x_tile, r, s, c, pixel, o)
sch.decompose_reduction(conv, r)
