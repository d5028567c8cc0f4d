# The schedule of the teaching case mm-relu-stripes-of-8: 8 sums at a time, and the ReLU straight after.
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
stripe, lane = sch.split(j, factors=[None, 8])
sch.reorder(stripe, k, lane)
sch.reverse_compute_at(sch.get_sblock("relu"), stripe)
sch.decompose_reduction(product, k)
