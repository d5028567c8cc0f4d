from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def transpose(A: T.Buffer((M, N), "float32"), B: T.Buffer((N, M), "float32")):
    for j, i in T.grid(N, M):
        with T.sblock("transpose"):
            vj, vi = T.axis.remap("SS", [j, i])
            B[vj, vi] = A[vi, vj]
