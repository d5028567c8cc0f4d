from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def prefix_sum(X: T.Buffer((M, N), "float32"), Y: T.Buffer((M, N), "float32")):
    for i, j in T.grid(M, N):
        with T.sblock("scan"):
            vi = T.axis.spatial(M, i)
            vj = T.axis.opaque(N, j)
            Y[vi, vj] = T.if_then_else(vj > 0, Y[vi, vj - 1], T.float32(0.0)) + X[vi, vj]
