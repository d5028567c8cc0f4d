from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 4096), "float32"), B: T.Buffer((64,), "float32")):
    P = T.sblock_alloc_buffer((64, 2), "float32")
    for i, j in T.grid(64, 2):
        P[i, j] = T.float32(0)
        for k in range(2048):
            P[i, j] = P[i, j] - A[i, j * 2048 + k]
    for i in range(64):
        B[i] = T.float32(0)
        for j in range(2):
            B[i] = B[i] - P[i, j]
