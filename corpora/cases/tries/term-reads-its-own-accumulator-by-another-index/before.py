from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 64), "float32"), B: T.Buffer((64,), "float32")):
    C = T.sblock_alloc_buffer((64,), "float32")
    for i in range(64):
        C[i] = B[i]
    for k in range(64):
        B[63] = B[63] + C[k] * A[0, k]
