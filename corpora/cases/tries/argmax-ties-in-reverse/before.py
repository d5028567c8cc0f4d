from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "int32"), B: T.Buffer((4096,), "int32")):
    M = T.sblock_alloc_buffer((1,), "int32")
    M[0] = -2147483648
    B[0] = -1
    for k in range(4096):
        B[0] = T.Select(A[k] > M[0], k, B[0])
        M[0] = T.max(M[0], A[k])
