# A result too large for the caches is written past them.
add = sch.get_sblock("add")
i, j = sch.get_loops(add)
sch.vectorize(j)
sch.annotate(add, "stream", 1)
