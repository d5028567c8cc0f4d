# All four passes over a row follow each other, while it is in the cache.
row, column = sch.get_loops(sch.get_sblock("scale"))
for name in ["sum", "exp", "max"]:
    sch.compute_at(sch.get_sblock(name), row)
