from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def stencil(A: T.Buffer((M + 1, N + 2), "float32")):
    for i, j in T.grid(M, N):
        with T.sblock("relax"):
            vi = T.axis.opaque(M, i)
            vj = T.axis.opaque(N, j)
            A[vi + 1, vj + 1] = (A[vi, vj + 2] + A[vi + 1, vj] + A[vi + 1, vj + 2]) * T.float32(0.25)
