from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(C: T.Buffer((32, 16), "float32"), D: T.Buffer((32,), "float32")):
    for i in range(32):
        D[i] = T.float32(0)
        for j in range(16):
            C[i, j] = T.float32(1)
