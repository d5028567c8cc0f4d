from tvm.script import tirx as T

M = 32
N = 48
K = 64


@T.prim_func(s_tir=True)
def dense(
    A: T.Buffer((M, K), "float32"),
    B: T.Buffer((K, N), "float32"),
    bias: T.Buffer((N,), "float32"),
    out: T.Buffer((M, N), "float32"),
):
    total = T.sblock_alloc_buffer((M, N), "float32")
    for i, j, k in T.grid(M, N, K):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                total[vi, vj] = T.float32(0)
            total[vi, vj] = total[vi, vj] + A[vi, vk] * B[vk, vj]
    for i, j in T.grid(M, N):
        with T.sblock("activate"):
            vi, vj = T.axis.remap("SS", [i, j])
            out[vi, vj] = T.max(total[vi, vj] + bias[vj], T.float32(0))
