from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def blur(X: T.Buffer((M + 2, N + 2), "float32"), Y: T.Buffer((M, N), "float32")):
    B = T.sblock_alloc_buffer((M + 2, N), "float32")
    for i, j in T.grid(M + 2, N):
        with T.sblock("across"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
    for i, j in T.grid(M, N):
        with T.sblock("down"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = B[vi, vj] + B[vi + 1, vj] + B[vi + 2, vj]
