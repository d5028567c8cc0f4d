from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    F = T.alloc_buffer((8,), "int32")
    for i in range(8):
        B[i] = A[i + F[0] - F[0]]
