import tvm
from tvm.script import tirx as T


def make_inc(count):
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((count,), "float32"), y: T.Buffer((count,), "float32")):
        for i in range(count):
            with T.sblock("inc"):
                vi = T.axis.spatial(count, i)
                y[vi] = x[vi + 1] + T.float32(1)
    return main


kernel = make_inc(24)
