from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 64), "float32")):
    C = T.sblock_alloc_buffer((64, 64), "float32")
    for i, j in T.grid(64, 64):
        C[i, j] = A[j, i]
    for i, j in T.grid(64, 64):
        A[i, j] = C[i, j]
