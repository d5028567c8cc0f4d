i, j = sch.get_loops(sch.get_sblock("add"))
sch.vectorize(j)
