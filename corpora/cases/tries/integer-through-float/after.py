from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "int32"), B: T.Buffer((4096,), "int32")):
    C = T.sblock_alloc_buffer((4096,), "float32")
    for i in range(4096):
        C[i] = T.Cast("float32", A[i])
    for i in range(4096):
        B[i] = T.Cast("int32", C[i])
