# The bias goes into the reduction's first step and the ReLU into its last.
sch.fuse_reduction_epilogue("product", "activate")

i, j, k = sch.get_loops("product")
i_tile, i_inner = sch.split(i, [None, 4])
j_tile, j_inner = sch.split(j, [None, 16])
step, k_inner = sch.split(k, [None, 16])
sch.reorder(i_tile, j_tile, step, i_inner, j_inner, k_inner)
sch.tensorize(i_inner, "dense_4x16x16")
