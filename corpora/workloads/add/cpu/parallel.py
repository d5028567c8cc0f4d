# As `vectorized`, with the rows shared among threads.
add = sch.get_sblock("add")
i, j = sch.get_loops(add)
sch.vectorize(j)
sch.annotate(add, "stream", 1)
sch.parallel(i)
