# As `fused`, with every pass in vectors.
LANES = 16

scale = sch.get_sblock("scale")
row, column = sch.get_loops(scale)
sch.vectorize(column)
sch.annotate(scale, "stream", 1)


def reduce_in_lanes(name):
    """Keeps four vectors of partial results, and then folds them by quarters."""
    block = sch.get_sblock(name)
    partials = []
    for width in [4 * LANES, LANES, LANES // 4]:
        step, lane = sch.split(sch.get_loops(block)[-1], factors=[None, width])
        partials.append(sch.rfactor(lane, factor_axis=1))
    sch.compute_at(block, row)
    for partial in reversed(partials):
        sch.compute_at(partial, row, preserve_unit_loops=True)
        lane, unit, step = sch.get_loops(partial)[-3:]
        sch.reorder(step, lane)
        sch.vectorize(lane)
        sch.decompose_reduction(partial, step)


sch.annotate(row, "prefetch", {"X": 1})
reduce_in_lanes("sum")
exp = sch.get_sblock("exp")
sch.compute_at(exp, row)
sch.vectorize(sch.get_loops(exp)[-1])
reduce_in_lanes("max")
