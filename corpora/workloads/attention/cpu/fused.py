# All the steps for a tile of queries follow each other, so its scores never leave the caches. Each lane is one
# query, and does what the plain program does for it, in the same order.
LANES = 16
REGISTERS = 32
QUERIES = LANES * REGISTERS // 8
COLUMNS = 4
KEYS = 64

scores, values = sch.get_sblock("scores"), sch.get_sblock("values")
head, i, d, j = sch.get_loops(values)
tile, query = sch.split(i, factors=[None, QUERIES])
keys, key = sch.split(j, factors=[None, KEYS])
d_tile, column = sch.split(d, factors=[None, COLUMNS])
sch.reorder(tile, keys, d_tile, key, column, query)
sch.unroll(column)

result = sch.cache_write(values, 0, "local")
sch.reverse_compute_at(result, tile)
sch.compute_at("normalize", keys)
queries = sch.cache_read(scores, 0, "local")
for block in ["sum", "exp", "max", "scale", scores, queries]:
    sch.compute_at(block, tile)
for block in [queries, scores, "scale", "exp", "normalize", values]:
    sch.transform_layout(block, ("write", 0), lambda h, i, j: (h, j, i))


def put_queries_inside(block):
    query, other = sch.get_loops(block)[-2:]
    sch.reorder(other, query)
    return other


# The first pass makes the scores, a tile in registers at a time, and finds their maximum.
query, j, k = sch.get_loops(scores)[-3:]
j_tile, column = sch.split(j, factors=[None, COLUMNS])
sch.reorder(j_tile, k, column, query)
sch.unroll(column)
for block in ["scale", "max"]:
    sch.reverse_compute_at(block, j_tile)
    sch.unroll(put_queries_inside(block))

# The second makes the exponentials and their sum. The third divides them as `values` takes them.
each_key = put_queries_inside("exp")
sch.reverse_compute_at("sum", each_key)
put_queries_inside("normalize")
put_queries_inside(queries)

for block in [queries, scores, "scale", "max", "exp", "sum", "normalize", values, result]:
    sch.vectorize(sch.get_loops(block)[-1])
sch.parallel(head)
sch.parallel(tile)
for block, loop in [(scores, k), ("max", j_tile), ("sum", each_key), (values, keys)]:
    sch.decompose_reduction(block, loop)
