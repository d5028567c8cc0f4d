from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(s: T.uint32, A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[s * T.uint32(1073741824) % T.uint32(7)]
