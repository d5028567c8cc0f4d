import tvm
from tvm.script import tirx as T


def cell():
    return T.sblock_alloc_buffer((1,), "float32", scope="local")


@T.prim_func(s_tir=True)
def main(x: T.Buffer((6, 10), "float32"), y: T.Buffer((6,), "float32")):
    acc = cell()
    for i in range(6):
        acc[0] = T.float32(1)
        for k in range(10):
            acc[0] = acc[0] + x[i, k]
        y[i] = acc[0]
