from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def add(A: T.Buffer((M, N), "float32"), B: T.Buffer((M, N), "float32"), C: T.Buffer((M, N), "float32")):
    for i, j in T.grid(M, N):
        with T.sblock("add"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = A[vi, vj] + B[vi, vj]
