from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "int32"), B: T.Buffer((4096,), "int32")):
    C = T.sblock_alloc_buffer((1,), "int32")
    V = T.sblock_alloc_buffer((4,), "int32")
    C[0] = 0
    for i in range(4096):
        C[0] = C[0] + 1
    V[C[0]] = 1
    for i in range(4096):
        B[i] = A[i]
