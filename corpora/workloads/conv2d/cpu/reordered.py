# The innermost loop now walks along the output channels, which are adjacent in F and in Y.
conv = sch.get_sblock("conv")
n, y, x, o, r, s, c = sch.get_loops(conv)
sch.reorder(r, s, c, o)
sch.decompose_reduction(conv, r)
