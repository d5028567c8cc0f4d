from tvm.script import tirx as T


def make_scale(rows, lanes, dtype="float16"):
    tiles = (rows + lanes - 1) // lanes

    @T.prim_func(s_tir=True)
    def scale(x: T.Buffer((rows,), dtype), y: T.Buffer((rows,), dtype)):
        for tile, lane in T.grid(tiles, lanes):
            y[tile * lanes + lane] = x[tile * lanes + lane] * T.Cast(dtype, 2)

    return scale
