from tvm.script import tirx as T

M = 128
N = 128
K = 128


@T.prim_func(s_tir=True)
def int8_matmul(A: T.Buffer((M, K), "int8"), B: T.Buffer((N, K), "int8"), C: T.Buffer((M, N), "int32")):
    for i, j, k in T.grid(M, N, K):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0
            C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
