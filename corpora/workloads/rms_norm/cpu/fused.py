# Both passes over a row follow each other, while it is in the cache.
row, column = sch.get_loops(sch.get_sblock("scale"))
for name in ["factor", "sum"]:
    sch.compute_at(sch.get_sblock(name), row)
