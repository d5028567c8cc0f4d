from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def broadcast_add(
    A: T.Buffer((M, N), "float32"),
    row: T.Buffer((N,), "float32"),
    column: T.Buffer((M, 1), "float32"),
    C: T.Buffer((M, N), "float32"),
):
    B = T.sblock_alloc_buffer((M, N), "float32")
    for i, j in T.grid(M, N):
        with T.sblock("add_row"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] + row[vj]
    for i, j in T.grid(M, N):
        with T.sblock("add_column"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = B[vi, vj] + column[vi, 0]
