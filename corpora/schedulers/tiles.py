"""A scheduler with a bug, and the same one mended, which is `--scheduler tiles.py:mended`."""

import tirproof


def tile(program, needs_guard):
    sch = tirproof.Schedule(program, checked=False)
    i, j, k = sch.get_loops("product")
    sch.parallel(i)
    _, lanes = sch.split(j, [None, 8], disable_predication=not needs_guard(sch.extent(j)))
    sch.reorder(k, lanes)
    sch.vectorize(lanes)
    return sch


def schedule(program):
    return tile(program, lambda width: width < 8)


def mended(program):
    return tile(program, lambda width: width % 8 != 0)
