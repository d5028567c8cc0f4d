from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    G = T.alloc_buffer((8,), "float32")
    for i in range(8):
        G[i] = T.Select(i * 1073741824 > 0, A[i], A[0])
        B[i] = A[i]
